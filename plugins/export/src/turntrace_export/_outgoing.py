"""A span on its way out: gated, sanitized, and quick to read."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode
from turntrace import Config

from ._screening import OUR_SCOPE, Screening

FORMAT = {"turntrace.format": 1}
_NO_SCOPE = InstrumentationScope("")


class SharedResource(Resource):
    """The official encoder hashes the resource of every span, and a plain one serialises itself for that."""

    __hash__ = object.__hash__


@dataclass(slots=True, eq=False)
class Origin:
    resource: Resource
    scope: InstrumentationScope


@dataclass(slots=True, eq=False)
class Outgoing:
    """Has all that the official encoders read from a `ReadableSpan`."""

    origin: Origin
    context: SpanContext
    parent: SpanContext | None
    name: str
    kind: SpanKind
    start_time: int
    end_time: int | None
    status: Status
    attributes: Mapping[str, Any]
    events: Sequence[Event]
    links: Sequence[Link]
    dropped_attributes: int
    dropped_events: int
    dropped_links: int

    @property
    def resource(self) -> Resource:
        return self.origin.resource

    @property
    def instrumentation_scope(self) -> InstrumentationScope:
        return self.origin.scope

    def get_span_context(self) -> SpanContext:
        return self.context


class Screen:
    """The one way out for every span, whoever made it."""

    def __init__(self, config: Config) -> None:
        self._gate, self._screening = config.gate, Screening(config)
        # By identity, since hashing either part is slow. Each entry keeps its parts alive.
        self._origins: dict[tuple[int, int], tuple[Origin, object]] = {}

    def screen(self, span: ReadableSpan, pending: Mapping[str, Any] | None = None) -> Outgoing:
        """`pending` holds the attributes that an open span has not yet handed to the SDK."""
        screening = self._screening
        resource, scope = span.resource, span.instrumentation_scope
        known = self._origins.get((id(resource), id(scope)))
        origin = known[0] if known else self._learn(resource, scope)
        ours = origin.scope.name == OUR_SCOPE
        given = span.attributes.copy()  # type: ignore[attr-defined]
        if pending:
            given.update(pending)
        attributes = screening.attributes(given, ours=ours)
        kind, status, start, end = span.kind, span.status, span.start_time, span.end_time
        events = [self._event(event, ours) for event in span.events]
        links = [Link(link.context, screening.attributes(link.attributes or {}, ours=ours)) for link in span.links]
        if status.description:
            of_events = [event.attributes or {} for event in events]
            message = screening.status_message(status.description, attributes, of_events, ours=ours)
            status = Status(StatusCode.ERROR, message)
        if ours and given.get("turntrace.type") == "interaction" and not pending:
            self._gate.mention_withheld()  # by the end of a turn, most of the libraries in use have shown their keys
        return Outgoing(
            origin,
            span.context,
            span.parent,
            screening.span_name(span.name, given, ours=ours),
            kind if type(kind) is SpanKind else SpanKind.INTERNAL,
            start if type(start) is int and 0 <= start < 2**64 else _nanoseconds(start),
            end if end is None or (type(end) is int and 0 <= end < 2**64) else _nanoseconds(end),
            status,
            attributes,
            events,
            links,
            span.dropped_attributes,
            span.dropped_events if events else 0,
            span.dropped_links if links else 0,
        )

    def log_record(self, emitted: Any) -> Any:
        """A copy of what the SDK emitted, as the record itself may be on its way to other processors."""
        screening = self._screening
        origin = self._learn(emitted.resource, emitted.instrumentation_scope)
        emitted = copy.copy(emitted)
        emitted.resource, emitted.instrumentation_scope = origin.resource, origin.scope
        record = emitted.log_record = copy.copy(emitted.log_record)
        record.attributes = screening.attributes(dict(record.attributes or {}), ours=origin.scope.name == OUR_SCOPE)
        record.body = screening.log_body(record.body, record.event_name)
        record.event_name = record.event_name and screening.word(record.event_name)
        record.severity_text = record.severity_text and screening.word(record.severity_text)
        return emitted

    def _event(self, event: Event, ours: bool) -> Event:
        name, attributes = self._screening.event(event.name, event.attributes or {}, ours=ours)
        return Event(name, attributes, _nanoseconds(event.timestamp))

    def _learn(self, resource: Resource, given_scope: InstrumentationScope | None) -> Origin:
        if known := self._origins.get((id(resource), id(given_scope))):
            return known[0]
        screening, scope = self._screening, given_scope or _NO_SCOPE
        # In this process, the resource is the user's own, as the attributes of our spans are.
        attributes = screening.attributes({**(resource.attributes or {}), **FORMAT}, ours=True)
        origin = Origin(
            SharedResource(attributes, resource.schema_url),
            InstrumentationScope(
                screening.word(scope.name),
                screening.word(scope.version or ""),
                screening.word(scope.schema_url or ""),
                screening.attributes(scope.attributes or {}, ours=False),
            ),
        )
        if len(self._origins) > 1000:
            self._origins.clear()
        self._origins[id(resource), id(given_scope)] = origin, (resource, given_scope)
        return origin


def _nanoseconds(time: Any) -> int:
    return int(time) if isinstance(time, int | float) and 0 <= time < 2**64 else 0

"""A span on its way out: gated, mended, and quick to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode
from turntrace import Config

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
        self._gate = config.gate
        # By identity, since hashing either part is slow. Each entry keeps its parts alive.
        self._origins: dict[tuple[int, int], tuple[Origin, object]] = {}

    def screen(self, span: ReadableSpan, pending: Mapping[str, Any] | None = None) -> Outgoing:
        """`pending` holds the attributes that an open span has not yet handed to the SDK."""
        gate = self._gate
        resource, scope = span.resource, span.instrumentation_scope
        known = self._origins.get((id(resource), id(scope)))
        attributes = span.attributes.copy()  # type: ignore[attr-defined]
        if pending:
            attributes.update(pending)
        name, kind, status, start, end = span.name, span.kind, span.status, span.start_time, span.end_time
        if status.description:
            status = Status(StatusCode.ERROR, gate.error_text(status.description))
        events, links = span.events, span.links
        return Outgoing(
            known[0] if known else self._learn(resource, scope),
            span.context,
            span.parent,
            name if type(name) is str and len(name) < 1024 and name.isascii() else self._text(name),
            kind if type(kind) is SpanKind else SpanKind.INTERNAL,
            start if type(start) is int and 0 <= start < 2**64 else _nanoseconds(start),
            end if end is None or (type(end) is int and 0 <= end < 2**64) else _nanoseconds(end),
            status,
            gate.attributes(attributes),
            events and [self._event(event) for event in events],
            links and [Link(link.context, gate.attributes(link.attributes or {})) for link in links],
            span.dropped_attributes,
            span.dropped_events if events else 0,
            span.dropped_links if links else 0,
        )

    def _event(self, event: Event) -> Event:
        name, attributes = self._text(event.name), event.attributes or {}
        if name.startswith("gen_ai.") and not self._gate.capture_content:
            # The older conventions put a message's parts here under any key.
            attributes = {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}
        return Event(name, self._gate.attributes(attributes), _nanoseconds(event.timestamp))

    def _text(self, value: object) -> str:
        return str(self._gate.mend(value))

    def _learn(self, resource: Resource, given_scope: InstrumentationScope | None) -> Origin:
        scope = given_scope or _NO_SCOPE
        origin = Origin(
            SharedResource(self._gate.attributes({**(resource.attributes or {}), **FORMAT}), resource.schema_url),
            InstrumentationScope(
                self._text(scope.name),
                self._text(scope.version or ""),
                self._text(scope.schema_url or ""),
                self._gate.attributes(scope.attributes or {}),
            ),
        )
        if len(self._origins) > 1000:
            self._origins.clear()
        self._origins[id(resource), id(given_scope)] = origin, (resource, given_scope)
        return origin


def _nanoseconds(time: Any) -> int:
    return int(time) if isinstance(time, int | float) and 0 <= time < 2**64 else 0

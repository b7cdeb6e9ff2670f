"""From the SDK's spans and log records to OTLP records, through the privacy gate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk import resources
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from turntrace import Config

from ._screening import OUR_SCOPE, Screening
from .otlp import Attribute, Event, Link, LogRecord, Record, Resource, Scope, Status, Value, plain, wrapped

FORMAT = {"turntrace.format": 1}
_LOCAL, _REMOTE = 0x100, 0x300  # the flags that say whether the parent is in another process
_INTERNAL, _OK, _ERROR = trace.SpanKind.INTERNAL, trace.StatusCode.OK, trace.StatusCode.ERROR
_STATUS_OK = Status(1)
_MAX_KEPT, _MAX_KEPT_CHARS = 4096, 256
_NUMBERS = (int, float, bool)


class _GatedAttributes(dict[tuple[str, Any, type], Attribute | None]):
    """What the gate lets through of each attribute. Numbers, and short texts that pass, are judged only once.

    The value's type is part of the key, since 1, 1.0 and True are equal.
    """

    def __init__(self, config: Config, screening: Screening, *, ours: bool) -> None:
        self._screening, self._ours, self._captures_content = screening, ours, config.gate.capture_content
        self._gate = config.gate.on_our_spans if ours else config.gate.of_libraries

    def of(self, given: Mapping[str, Any]) -> list[Attribute]:
        values = given.values()
        # Captured content comes with notes on the attributes as a whole, and a mapping cannot be looked up.
        if not self._captures_content:
            try:
                # Passing `strict` doubles the cost of making the zip, and the lengths are equal.
                return list(filter(None, map(self.__getitem__, zip(given, values, map(type, values)))))  # noqa: B905
            except TypeError:
                pass
        return wrapped(self._screening.attributes(given, ours=self._ours))

    def __missing__(self, entry: tuple[str, Any, type]) -> Attribute | None:
        given_key, given, kind = entry
        key, value = self._gate.one(given_key, given)
        if value is None:
            return None
        attribute = Attribute(key, Value.of(value))
        if kind in _NUMBERS or (value == given and _is_short_text(given)):
            if len(self) >= _MAX_KEPT:
                self.clear()
            self[entry] = attribute
        return attribute


def _is_short_text(value: object) -> bool:
    """A list of one text counts too: every model call has one, its finish reason."""
    if type(value) is tuple and len(value) == 1:
        value = value[0]
    return type(value) is str and len(value) <= _MAX_KEPT_CHARS


class Screen:
    """The one way out for every span, log record and metric, whoever made it."""

    def __init__(self, config: Config) -> None:
        self._gate, self._screening = config.gate, Screening(config)
        self._ours = _GatedAttributes(config, self._screening, ours=True)
        self._theirs = _GatedAttributes(config, self._screening, ours=False)
        self._word = lru_cache(maxsize=256)(self._screening.word)
        # By identity, since hashing either part is slow. Each entry keeps its parts alive.
        self._origins: dict[tuple[int, int], tuple[Resource, Scope, object]] = {}

    def span(self, span: sdk.ReadableSpan, pending: Mapping[str, Any] | None = None) -> Record:
        """`pending` holds the attributes that an open span has not yet handed to the SDK."""
        screening = self._screening
        resource, scope, _ = self._origin(span.resource, span.instrumentation_scope)
        ours = scope.name == OUR_SCOPE
        given = span.attributes.copy()  # type: ignore[attr-defined]
        if pending:
            given.update(pending)
        gated = self._ours if ours else self._theirs
        context, parent, kind, status = span.context, span.parent, span.kind, span.status
        record = Record(
            context.trace_id.to_bytes(16).hex(),
            context.span_id.to_bytes(8).hex(),
            parent.span_id.to_bytes(8).hex() if parent else None,
            screening.span_name(span.name, given, ours=ours),
            kind.value + 1 if kind is not _INTERNAL and isinstance(kind, trace.SpanKind) else 1,
            _nanoseconds(span.start_time),
            _nanoseconds(span.end_time),
            gated.of(given),
            resource=resource,
            scope=scope,
            flags=context.trace_flags | (_REMOTE if parent and parent.is_remote else _LOCAL),
            dropped_attributes_count=span.dropped_attributes or None,
        )
        if context.trace_state:
            record.trace_state = context.trace_state.to_header()
        if events := span.events:
            record.events = [self._event(event, ours) for event in events]
            record.dropped_events_count = span.dropped_events or None
        if links := span.links:
            record.links = [_link(link, gated) for link in links]
            record.dropped_links_count = span.dropped_links or None
        if (code := status.status_code) is _OK:
            record.status = _STATUS_OK
        elif code is _ERROR:
            of_events = (plain(event.attributes) for event in record.events or ())
            message = screening.status_message(status.description, plain(record.attributes), of_events, ours=ours)
            record.status = Status(2, str(message) if message else None)
        if ours and given.get("turntrace.type") == "interaction" and not pending:
            self._gate.mention_withheld()  # by the end of a turn, most of the libraries in use have shown their keys
        return record

    def log(self, emitted: Any) -> LogRecord:
        screening, log = self._screening, emitted.log_record
        resource, scope, _ = self._origin(emitted.resource, emitted.instrumentation_scope)
        body = screening.log_body(log.body, log.event_name)
        return LogRecord(
            time_unix_nano=_nanoseconds(log.timestamp),
            observed_time_unix_nano=_nanoseconds(log.observed_timestamp),
            severity_number=getattr(log.severity_number, "value", None),
            severity_text=self._word(str(log.severity_text)) if log.severity_text else None,
            event_name=self._word(str(log.event_name)) if log.event_name else None,
            body=None if body is None else Value.of(body),
            attributes=(self._ours if scope.name == OUR_SCOPE else self._theirs).of((log.attributes or {}).copy()),
            trace_id=log.trace_id.to_bytes(16).hex() if log.trace_id else None,
            span_id=log.span_id.to_bytes(8).hex() if log.span_id else None,
            flags=int(log.trace_flags or 0),
            dropped_attributes_count=emitted.dropped_attributes or None,
            resource=resource,
            scope=scope,
        )

    def metrics(self, data: Any) -> Any:
        return self._screening.metrics(data)

    def _event(self, event: sdk.Event, ours: bool) -> Event:
        name, attributes = self._screening.event(event.name, event.attributes or {}, ours=ours)
        return Event(name, _nanoseconds(event.timestamp), wrapped(attributes))

    def _origin(
        self, resource: resources.Resource, scope: InstrumentationScope | None
    ) -> tuple[Resource, Scope, object]:
        if known := self._origins.get((id(resource), id(scope))):
            return known
        screening, library = self._screening, scope or InstrumentationScope("")
        # In this process, the resource is the user's own, as the attributes of our spans are.
        attributes = self._ours.of({**(resource.attributes or {}), **FORMAT})
        origin = (
            Resource(attributes, screening.word(resource.schema_url or "")),
            Scope(
                screening.word(library.name),
                screening.word(library.version or ""),
                self._theirs.of(library.attributes or {}),
                screening.word(library.schema_url or ""),
            ),
            (resource, scope),
        )
        if len(self._origins) > 1000:
            self._origins.clear()
        self._origins[id(resource), id(scope)] = origin
        return origin


def _link(link: trace.Link, gated: _GatedAttributes) -> Link:
    context = link.context
    return Link(
        trace_id=context.trace_id.to_bytes(16).hex(),
        span_id=context.span_id.to_bytes(8).hex(),
        attributes=gated.of(link.attributes or {}),
        trace_state=context.trace_state.to_header() if context.trace_state else None,
        flags=context.trace_flags | (_REMOTE if context.is_remote else _LOCAL),
    )


def _nanoseconds(time: Any) -> int:
    return int(time) if isinstance(time, (int, float)) and 0 <= time < 2**64 else 0

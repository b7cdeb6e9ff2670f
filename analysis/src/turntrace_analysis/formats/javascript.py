"""The JavaScript SDK's spans and log records, serialised whole, as in the `telemetry.outfile` of qwen-code."""

from collections.abc import Iterator
from typing import Any

import msgspec
from turntrace_export.otlp import Event, Link, LogRecord, Record, Resource, Scope, Status, Value, Wire, wrapped

from turntrace_analysis.formats.format import Document, Format

_Time = tuple[int, int]  # seconds and nanoseconds


class _Context(Wire):
    trace_id: str = ""
    span_id: str = ""


class _Resource(Wire):
    attributes: dict[str, Any] | None = None
    pairs: list[tuple[str, Any]] | None = None


class _Link(Wire):
    context: _Context
    attributes: dict[str, Any] | None = None


class _Event(Wire):
    name: str = ""
    time: _Time = (0, 0)
    attributes: dict[str, Any] | None = None


class _Item(Wire):
    span_context: _Context | None = None
    attributes: dict[str, Any] | None = None
    resource: _Resource | None = None
    instrumentation_scope: Scope | None = None
    instrumentation_library: Scope | None = None
    # A span's
    trace_id: str = ""
    span_id: str = ""
    parent_span_context: _Context | None = None
    parent_span_id: str | None = None
    name: str = ""
    kind: int = 0
    start_time: _Time | None = None
    end_time: _Time | None = None
    status: Status | None = None
    links: list[_Link] | None = None
    events: list[_Event] | None = None
    # A log record's
    hr_time: _Time | None = None
    body: Any = None


def _fits(document: Document) -> bool:
    return any(isinstance(document.get(key), list) for key in ("startTime", "hrTime", "_hrTime"))


def _read(document: Document) -> Iterator[Record | LogRecord]:
    # Which of its fields the SDK makes private changes from version to version.
    fields = _without_underscores(document)
    if isinstance(resource := fields.get("resource"), dict):
        resource = _without_underscores(resource)
        fields["resource"] = {"attributes": resource.get("attributes"), "pairs": resource.get("rawAttributes")}
    item = msgspec.convert(fields, _Item, strict=False)
    context = item.span_context or _Context(item.trace_id, item.span_id)
    shared: dict[str, Any] = {
        "trace_id": context.trace_id,
        "span_id": context.span_id,
        "attributes": wrapped(item.attributes or {}),
        "resource": item.resource and Resource(wrapped(item.resource.attributes or dict(item.resource.pairs or ()))),
        "scope": item.instrumentation_scope or item.instrumentation_library,
    }
    if item.start_time is None:
        yield LogRecord(time_unix_nano=_nanos(item.hr_time), body=Value.of(item.body), **shared)
        return
    yield Record(
        parent_span_id=item.parent_span_context.span_id if item.parent_span_context else item.parent_span_id,
        name=item.name,
        kind=item.kind + 1,  # OTLP keeps 0 for "unspecified"
        start_time_unix_nano=_nanos(item.start_time),
        end_time_unix_nano=_nanos(item.end_time) or None,
        status=item.status,
        events=[Event(event.name, _nanos(event.time), wrapped(event.attributes or {})) for event in item.events or ()],
        links=[
            Link(link.context.trace_id, link.context.span_id, wrapped(link.attributes or {}))
            for link in item.links or ()
        ],
        **shared,
    )


def _without_underscores(fields: Document) -> Document:
    return {key.lstrip("_"): value for key, value in fields.items()}


def _nanos(time: _Time | None) -> int:
    return time[0] * 1_000_000_000 + time[1] if time else 0


FORMAT = Format("a span of the JavaScript SDK", _fits, _read)

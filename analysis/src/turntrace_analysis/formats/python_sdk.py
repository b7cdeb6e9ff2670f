"""The Python SDK's `to_json()`, which its console exporter prints."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from turntrace_export.otlp import Event, Link, Record, Resource, Scope, Status, wrapped

from turntrace_analysis.formats.format import SPAN_KINDS, STATUS_CODES, Document, Format, nanos_of


class _Context(msgspec.Struct):
    trace_id: str
    span_id: str


class _Status(msgspec.Struct):
    status_code: str = ""
    description: str | None = None


class _Event(msgspec.Struct):
    name: str = ""
    timestamp: datetime | None = None
    attributes: dict[str, Any] | None = None


class _Link(msgspec.Struct):
    context: _Context
    attributes: dict[str, Any] | None = None


class _Span(msgspec.Struct):
    context: _Context
    start_time: datetime | None
    end_time: datetime | None = None
    name: str = ""
    kind: str | None = None
    parent_id: str | None = None
    status: _Status | None = None
    attributes: dict[str, Any] | None = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None
    resource: dict[str, Any] | None = None
    instrumentation_scope: Scope | None = None


def _fits(document: Document) -> bool:
    return isinstance(document.get("context"), dict) and "start_time" in document


def _read(document: Document) -> Iterator[Record]:
    span = msgspec.convert(document, _Span, strict=False)
    resource = span.resource or {}
    if isinstance(resource.get("attributes"), dict):  # in early versions, they stood at the top
        resource = resource["attributes"]
    yield Record(
        trace_id=span.context.trace_id.removeprefix("0x"),
        span_id=span.context.span_id.removeprefix("0x"),
        parent_span_id=span.parent_id and span.parent_id.removeprefix("0x"),
        name=span.name,
        kind=SPAN_KINDS.get((span.kind or "").rpartition(".")[2]),
        start_time_unix_nano=nanos_of(span.start_time),
        end_time_unix_nano=nanos_of(span.end_time) or None,
        attributes=wrapped(span.attributes or {}),
        status=Status(STATUS_CODES.get(span.status.status_code), span.status.description) if span.status else None,
        events=[
            Event(each.name, nanos_of(each.timestamp), wrapped(each.attributes or {})) for each in span.events or ()
        ],
        links=[
            Link(link.context.trace_id, link.context.span_id, wrapped(link.attributes or {}))
            for link in span.links or ()
        ],
        resource=Resource(wrapped(resource)),
        scope=span.instrumentation_scope,
    )


FORMAT = Format("a span of the Python SDK", _fits, _read)

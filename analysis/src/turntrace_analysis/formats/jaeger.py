"""Jaeger's own JSON, which its UI downloads and its `/api/traces` gives. Times are microseconds."""

from collections.abc import Iterator
from typing import Any

import msgspec
from turntrace_export.otlp import Event, Link, Record, Resource, Scope, Status, Wire, wrapped

from turntrace_analysis.formats.format import SPAN_KINDS, STATUS_CODES, Document, Format


class _Tag(Wire):
    key: str
    value: Any = None


class _Reference(Wire):
    trace_id: str = msgspec.field(name="traceID")
    span_id: str = msgspec.field(name="spanID")
    ref_type: str = "CHILD_OF"


class _Log(Wire):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Process(Wire):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _Span(Wire):
    trace_id: str = msgspec.field(name="traceID")
    span_id: str = msgspec.field(name="spanID")
    start_time: int
    duration: int
    operation_name: str = ""
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str = msgspec.field(name="processID", default="")
    process: _Process | None = None


class _Trace(Wire):
    spans: list[_Span]
    processes: dict[str, _Process] | None = None


def _traces(document: Document) -> list[Any]:
    data = document.get("data")
    return data if isinstance(data, list) else [document]


def _fits(document: Document) -> bool:
    spans = next((trace.get("spans") for trace in _traces(document) if isinstance(trace, dict)), None)
    return isinstance(spans, list) and any(isinstance(span, dict) and "operationName" in span for span in spans[:1])


def _read(document: Document) -> Iterator[Record]:
    for trace in msgspec.convert(_traces(document), list[_Trace], strict=False):
        resources = {name: _resource(process) for name, process in (trace.processes or {}).items()}
        for span in trace.spans:
            yield _record(span, _resource(span.process) if span.process else resources.get(span.process_id))


def _resource(process: _Process) -> Resource:
    return Resource(wrapped({"service.name": process.service_name, **_plain(process.tags)}))


def _record(span: _Span, resource: Resource | None) -> Record:
    references = span.references or []
    parent = next((each for each in references if each.ref_type == "CHILD_OF" and each.trace_id == span.trace_id), None)
    # Jaeger has no place but its tags for a span's kind, status and scope.
    tags = _plain(span.tags)
    kind, scope = tags.pop("span.kind", ""), tags.pop("otel.scope.name", tags.pop("otel.library.name", ""))
    code, message = tags.pop("otel.status_code", ""), tags.pop("otel.status_description", None)
    if tags.get("error") in (True, "true"):
        code = "ERROR"
        del tags["error"]
    return Record(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=parent.span_id if parent else None,
        name=span.operation_name,
        kind=SPAN_KINDS.get(str(kind).upper()),
        start_time_unix_nano=span.start_time * 1000,
        end_time_unix_nano=(span.start_time + span.duration) * 1000,
        attributes=wrapped(tags),
        status=Status(STATUS_CODES.get(str(code)), message and str(message)),
        events=[_event(log) for log in span.logs or ()],
        links=[Link(each.trace_id, each.span_id) for each in references if each is not parent],
        resource=resource,
        scope=Scope(str(scope)),
    )


def _event(log: _Log) -> Event:
    fields = _plain(log.fields)
    return Event(str(fields.pop("event", "")), log.timestamp * 1000, wrapped(fields))


def _plain(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or ()}


FORMAT = Format("Jaeger's JSON", _fits, _read)

"""From records to OTLP JSON, which spells 64-bit integers as text. Decoded records need `normalize` first."""

import json
import math
import os
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ._cache import EncodedAttributes
from ._records import Attribute, Event, Link, LogRecord, Record, Resource, Scope, Status, Value, Wire

LINE_RECORDS = 512
LINE_BYTES = 2**18

_encode = msgspec.json.Encoder().encode
_Encoded = tuple[Record | LogRecord, bytes]


class Line(NamedTuple):
    data: bytes
    records: int


class _SpanJson(Wire):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    kind: int | str | None = None
    flags: int | None = None
    start_time_unix_nano: str = ""
    end_time_unix_nano: str | None = None
    status: Status | None = None
    attributes: Raw | None = None
    events: list[dict[str, Any]] | None = None
    links: list[dict[str, Any]] | None = None
    trace_state: str | None = None
    dropped_attributes_count: int | None = None
    dropped_events_count: int | None = None
    dropped_links_count: int | None = None


def json_lines(records: Iterable[Record] | Iterable[LogRecord], max_bytes: int = LINE_BYTES) -> Iterator[Line]:
    """Spans, or else log records, as lines of a recording. A line ends with the record that takes it past the limit."""
    max_bytes = min(max_bytes, LINE_BYTES)
    batch: list[_Encoded] = []
    size = 0
    for record in records:
        text = _span(record) if isinstance(record, Record) else _log(record)
        batch.append((record, text))
        size += len(text)
        if size >= max_bytes or len(batch) == LINE_RECORDS:
            yield _line(batch)
            batch, size = [], 0
    if batch:
        yield _line(batch)


def side_file(spans: Sequence[Record]) -> Iterator[bytes]:
    """This process's note of its open spans, in parts."""
    head = {"pid": os.getpid(), "host": socket.gethostname(), "notedUnixNano": str(time.time_ns())}
    yield _encode(head)[:-1] + b',"resourceSpans":['
    for start in range(0, len(spans), LINE_RECORDS):
        part = [(span, _span(span)) for span in spans[start : start + LINE_RECORDS]]
        yield (b"," if start else b"") + _encode(_groups(part, "scopeSpans", "spans"))[1:-1]
    yield b"]}\n"


def _line(batch: Sequence[_Encoded]) -> Line:
    if isinstance(batch[0][0], Record):
        document = {"resourceSpans": _groups(batch, "scopeSpans", "spans")}
    else:
        document = {"resourceLogs": _groups(batch, "scopeLogs", "logRecords")}
    return Line(_encode(document) + b"\n", len(batch))


def _groups(batch: Iterable[_Encoded], scopes_key: str, records_key: str) -> list[dict[str, Any]]:
    """One group for each resource and scope. Records share these objects, so their identity tells them apart."""
    groups: dict[tuple[int, int], tuple[Resource, Scope, list[bytes]]] = {}
    for record, text in batch:
        key = id(record.resource), id(record.scope)
        if key not in groups:
            groups[key] = record.resource or Resource(), record.scope or Scope(), []
        groups[key][2].append(text)
    written = []
    for resource, scope, texts in groups.values():
        scoped = {
            "scope": _those_set(name=scope.name, version=scope.version, attributes=_attributes(scope.attributes)),
            **_those_set(schemaUrl=scope.schema_url),
            records_key: Raw(b"[%b]" % b",".join(texts)),
        }
        head = {"resource": {"attributes": _attributes(resource.attributes)}}
        written.append({**head, **_those_set(schemaUrl=resource.schema_url), scopes_key: [scoped]})
    return written


def _span(span: Record) -> bytes:
    end = span.end_time_unix_nano
    return _encode(
        _SpanJson(
            span.trace_id,
            span.span_id,
            span.parent_span_id,
            span.name,
            span.kind,
            span.flags,
            str(span.start_time_unix_nano),
            None if end is None else str(end),
            span.status,
            _attributes(span.attributes),
            list(map(_event, span.events)) if span.events else None,
            list(map(_link, span.links)) if span.links else None,
            span.trace_state,
            span.dropped_attributes_count,
            span.dropped_events_count,
            span.dropped_links_count,
        )
    )


def _event(event: Event) -> dict[str, Any]:
    return _those_set(
        name=event.name,
        timeUnixNano=str(event.time_unix_nano),
        attributes=_attributes(event.attributes),
        droppedAttributesCount=event.dropped_attributes_count,
    )


def _link(link: Link) -> dict[str, Any]:
    return _those_set(
        traceId=link.trace_id,
        spanId=link.span_id,
        flags=link.flags,
        traceState=link.trace_state,
        attributes=_attributes(link.attributes),
        droppedAttributesCount=link.dropped_attributes_count,
    )


def _log(log: LogRecord) -> bytes:
    fields = _those_set(
        timeUnixNano=str(log.time_unix_nano),
        observedTimeUnixNano=str(log.observed_time_unix_nano),
        severityNumber=log.severity_number,
        severityText=log.severity_text,
        eventName=log.event_name,
        traceId=log.trace_id,
        spanId=log.span_id,
        flags=log.flags,
        body=_value(log.body),
        attributes=_attributes(log.attributes),
        droppedAttributesCount=log.dropped_attributes_count,
    )
    return _encode(fields)


def _those_set(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _attributes(attributes: Iterable[Attribute] | None) -> Raw:
    return Raw(b"[%b]" % b",".join(map(_encoded.__getitem__, attributes or ())))


def _attribute(attribute: Attribute) -> bytes:
    return _encode({"key": attribute.key, "value": _value(attribute.value)})


def _value(value: Value | None) -> object:
    if value is None:
        return {}
    if value.int_value is not None:
        return {"intValue": str(value.int_value)}
    if isinstance(value.double_value, float) and not math.isfinite(value.double_value):
        return {"doubleValue": json.dumps(value.double_value)}
    if value.array_value is not None:
        return {"arrayValue": {"values": list(map(_value, value.array_value.values or ()))}}
    if value.kvlist_value is not None:
        return {"kvlistValue": {"values": _attributes(value.kvlist_value.values)}}
    return value


_encoded = EncodedAttributes(_attribute)

"""From protobuf to records."""

import base64
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from ._records import Array, Attribute, Event, KeyValueList, Link, LogRecord, Record, Resource, Scope, Status, Value


def decode_spans(body: bytes) -> list[Record]:
    """Raises ValueError."""
    spans: list[Record] = []
    for outer in _parse(ExportTraceServiceRequest, body, "trace").resource_spans:
        resource = _resource(outer)
        for inner in outer.scope_spans:
            scope = _scope(inner)
            spans += [_span(span, resource, scope) for span in inner.spans]
    return spans


def decode_logs(body: bytes) -> list[LogRecord]:
    """Raises ValueError."""
    logs: list[LogRecord] = []
    for outer in _parse(ExportLogsServiceRequest, body, "logs").resource_logs:
        resource = _resource(outer)
        for inner in outer.scope_logs:
            scope = _scope(inner)
            logs += [_log(log, resource, scope) for log in inner.log_records]
    return logs


def _parse[M: Message](kind: type[M], body: bytes, signal: str) -> M:
    try:
        return kind.FromString(body)
    except DecodeError:
        raise ValueError(f"it is not an OTLP {signal} request in protobuf") from None


def _resource(group: Any) -> Resource:
    return Resource(_attributes(group.resource.attributes), group.schema_url or None)


def _scope(group: Any) -> Scope:
    scope = group.scope
    return Scope(scope.name, scope.version or None, _attributes(scope.attributes), group.schema_url or None)


def _span(span: trace_pb2.Span, resource: Resource, scope: Scope) -> Record:
    status = span.status
    return Record(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_span_id=span.parent_span_id.hex() or None,
        name=span.name,
        kind=span.kind or None,
        start_time_unix_nano=span.start_time_unix_nano,
        end_time_unix_nano=span.end_time_unix_nano or None,
        attributes=_attributes(span.attributes),
        status=Status(status.code, status.message or None) if status.code else None,
        events=list(map(_event, span.events)) or None,
        links=list(map(_link, span.links)) or None,
        resource=resource,
        scope=scope,
        flags=span.flags or None,
        trace_state=span.trace_state or None,
        dropped_attributes_count=span.dropped_attributes_count or None,
        dropped_events_count=span.dropped_events_count or None,
        dropped_links_count=span.dropped_links_count or None,
    )


def _event(event: trace_pb2.Span.Event) -> Event:
    dropped = event.dropped_attributes_count or None
    return Event(event.name, event.time_unix_nano, _attributes(event.attributes), dropped)


def _link(link: trace_pb2.Span.Link) -> Link:
    return Link(
        trace_id=link.trace_id.hex(),
        span_id=link.span_id.hex(),
        attributes=_attributes(link.attributes),
        trace_state=link.trace_state or None,
        flags=link.flags or None,
        dropped_attributes_count=link.dropped_attributes_count or None,
    )


def _log(log: logs_pb2.LogRecord, resource: Resource, scope: Scope) -> LogRecord:
    return LogRecord(
        time_unix_nano=log.time_unix_nano,
        observed_time_unix_nano=log.observed_time_unix_nano,
        severity_number=log.severity_number or None,
        severity_text=log.severity_text or None,
        event_name=log.event_name or None,
        body=_value(log.body) if log.HasField("body") else None,
        attributes=_attributes(log.attributes),
        trace_id=log.trace_id.hex() or None,
        span_id=log.span_id.hex() or None,
        flags=log.flags or None,
        dropped_attributes_count=log.dropped_attributes_count or None,
        resource=resource,
        scope=scope,
    )


def _attributes(pairs: Iterable[KeyValue]) -> list[Attribute]:
    return [Attribute(pair.key, _value(pair.value)) for pair in pairs]


def _value(value: AnyValue) -> Value:
    match value.WhichOneof("value"):
        case "string_value":
            return Value(string_value=value.string_value)
        case "int_value":
            return Value(int_value=value.int_value)
        case "bool_value":
            return Value(bool_value=value.bool_value)
        case "double_value":
            return Value(double_value=value.double_value)
        case "array_value":
            return Value(array_value=Array(tuple(map(_value, value.array_value.values))))
        case "kvlist_value":
            return Value(kvlist_value=KeyValueList(tuple(_attributes(value.kvlist_value.values))))
        case "bytes_value":
            return Value(bytes_value=base64.b64encode(value.bytes_value).decode())
    return Value()

"""From records to protobuf. Decoded records need `normalize` first.

Parsing is far quicker than building, and parsing one message into another merges them. So what recurs, such as most
attributes, is merged into a span or log record from its remembered bytes.
"""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from ._cache import EncodedAttributes
from ._records import Attribute, LogRecord, Record, Resource, Scope, Value

_from_hex = bytes.fromhex


def encode_spans(spans: Iterable[Record]) -> bytes:
    """The body of a request. Raises ValueError for a time or a count that is out of range."""
    request = ExportTraceServiceRequest()
    groups: dict[tuple[int, int], Any] = {}
    for span in spans:
        key = id(span.resource), id(span.scope)
        if key not in groups:
            outer = request.resource_spans.add()
            groups[key] = _describe(outer, outer.scope_spans.add(), span.resource, span.scope).spans.add
        _fill_span(groups[key](), span)
    return request.SerializeToString()


def encode_logs(logs: Iterable[LogRecord]) -> bytes:
    """The body of a request. Raises ValueError for a time or a count that is out of range."""
    request = ExportLogsServiceRequest()
    groups: dict[tuple[int, int], Any] = {}
    for log in logs:
        key = id(log.resource), id(log.scope)
        if key not in groups:
            outer = request.resource_logs.add()
            groups[key] = _describe(outer, outer.scope_logs.add(), log.resource, log.scope).log_records.add
        _fill_log(groups[key](), log)
    return request.SerializeToString()


def _describe(outer: Any, inner: Any, resource: Resource | None, scope: Scope | None) -> Any:
    """Give a new group its resource and scope, and return its inner message."""
    resource, scope = resource or Resource(), scope or Scope()
    outer.resource.SetInParent()
    _add_attributes(outer.resource.attributes, resource.attributes)
    outer.schema_url, inner.schema_url = resource.schema_url or "", scope.schema_url or ""
    inner.scope.name, inner.scope.version = scope.name or "", scope.version or ""
    _add_attributes(inner.scope.attributes, scope.attributes)
    return inner


def _fill_span(message: Any, span: Record) -> None:
    message.trace_id = _from_hex(span.trace_id)
    message.span_id = _from_hex(span.span_id)
    if span.parent_span_id:
        message.parent_span_id = _from_hex(span.parent_span_id)
    message.start_time_unix_nano = span.start_time_unix_nano
    message.end_time_unix_nano = span.end_time_unix_nano or 0
    status = span.status
    recurring = _recurring_fields(span.name, span.kind, span.flags, status and status.code)
    message.MergeFromString(recurring + b"".join(map(_span_attributes.__getitem__, span.attributes or ())))
    if status and status.message:
        message.status.message = status.message
    for event in span.events or ():
        added = message.events.add(
            name=event.name,
            time_unix_nano=event.time_unix_nano,
            dropped_attributes_count=event.dropped_attributes_count,
        )
        _add_attributes(added.attributes, event.attributes)
    for link in span.links or ():
        added = message.links.add(
            trace_id=_from_hex(link.trace_id),
            span_id=_from_hex(link.span_id),
            trace_state=link.trace_state,
            flags=link.flags,
            dropped_attributes_count=link.dropped_attributes_count,
        )
        _add_attributes(added.attributes, link.attributes)
    if span.trace_state:
        message.trace_state = span.trace_state
    if span.dropped_attributes_count or span.dropped_events_count or span.dropped_links_count:
        message.dropped_attributes_count = span.dropped_attributes_count or 0
        message.dropped_events_count = span.dropped_events_count or 0
        message.dropped_links_count = span.dropped_links_count or 0


@lru_cache(maxsize=1024)
def _recurring_fields(name: str, kind: Any, flags: int | None, code: Any) -> bytes:
    status = trace_pb2.Status(code=code) if code else None
    return trace_pb2.Span(name=name, kind=kind, flags=flags or 0, status=status).SerializeToString()


def _fill_log(message: Any, log: LogRecord) -> None:
    message.time_unix_nano = log.time_unix_nano
    message.observed_time_unix_nano = log.observed_time_unix_nano
    message.severity_number = log.severity_number or 0
    message.severity_text = log.severity_text or ""
    message.event_name = log.event_name or ""
    message.trace_id = _from_hex(log.trace_id or "")
    message.span_id = _from_hex(log.span_id or "")
    message.flags = log.flags or 0
    message.dropped_attributes_count = log.dropped_attributes_count or 0
    message.MergeFromString(b"".join(map(_log_attributes.__getitem__, log.attributes or ())))
    _fill_value(message.body, log.body)


def _add_attributes(pairs: Any, attributes: Iterable[Attribute] | None) -> None:
    for attribute in attributes or ():
        _fill_value(pairs.add(key=attribute.key).value, attribute.value)


def _fill_value(message: AnyValue, value: Value | None) -> None:
    if value is None:
        return
    if value.string_value is not None:
        message.string_value = value.string_value
    elif value.int_value is not None:
        if -(2**63) <= value.int_value < 2**63:
            message.int_value = value.int_value
        else:
            message.string_value = str(value.int_value)
    elif value.bool_value is not None:
        message.bool_value = value.bool_value
    elif value.double_value is not None:
        with suppress(ValueError):  # text that is no number leaves the value empty
            message.double_value = float(value.double_value)
    elif value.array_value is not None:
        message.array_value.SetInParent()
        for item in value.array_value.values or ():
            _fill_value(message.array_value.values.add(), item)
    elif value.kvlist_value is not None:
        message.kvlist_value.SetInParent()
        _add_attributes(message.kvlist_value.values, value.kvlist_value.values)
    elif value.bytes_value is not None:
        with suppress(ValueError):
            message.bytes_value = base64.urlsafe_b64decode(value.bytes_value + "==")


def _as_part_of(holder: type[trace_pb2.Span | logs_pb2.LogRecord]) -> Callable[[Attribute], bytes]:
    def encode(attribute: Attribute) -> bytes:
        message = holder()
        _fill_value(message.attributes.add(key=attribute.key).value, attribute.value)
        return message.SerializeToString()

    return encode


_span_attributes = EncodedAttributes(_as_part_of(trace_pb2.Span))
_log_attributes = EncodedAttributes(_as_part_of(logs_pb2.LogRecord))

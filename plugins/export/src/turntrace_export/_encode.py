"""Spans as OTLP JSON, built directly: the stock encoders cost more than the span did."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson
from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, SpanKind, StatusCode

from ._outgoing import Origin, Outgoing

Encoded = tuple[Origin, bytes]

_LINE = b'{"resourceSpans":[%b]}\n'
_LINE_SPANS = 512
_LINE_BYTES = 2**18
_LOCAL, _REMOTE = 0x100, 0x300  # the flags that say whether the parent is in another process
_KINDS = {kind.name: kind.value + 1 for kind in SpanKind}
_pairs: dict[tuple[str, Any], bytes] = {}


def encode(span: Outgoing) -> Encoded:
    context, parent, status = span.context, span.parent, span.status
    rest = b""
    if parent:
        rest = b',"parentSpanId":"%b"' % parent.span_id.to_bytes(8).hex().encode()
    if span.end_time is not None:
        rest += b',"endTimeUnixNano":"%d"' % span.end_time
    if status.status_code is StatusCode.OK:
        rest += b',"status":{"code":1}'
    elif status.status_code is StatusCode.ERROR:
        message = b',"message":' + orjson.dumps(status.description) if status.description else b""
        rest += b',"status":{"code":2%b}' % message
    if span.events:
        rest += b',"events":[%b]' % b",".join(map(_event, span.events))
    if span.links:
        rest += b',"links":[%b]' % b",".join(map(_link, span.links))
    if context.trace_state:
        rest += b',"traceState":' + orjson.dumps(context.trace_state.to_header())
    if span.dropped_attributes or span.dropped_events or span.dropped_links:
        counts = span.dropped_attributes, span.dropped_events, span.dropped_links
        rest += b',"droppedAttributesCount":%d,"droppedEventsCount":%d,"droppedLinksCount":%d' % counts
    return span.origin, (
        b'{"traceId":"%b","spanId":"%b","name":%b,"kind":%d,"flags":%d,"startTimeUnixNano":"%d"%b,"attributes":[%b]}'
        % (
            context.trace_id.to_bytes(16).hex().encode(),
            context.span_id.to_bytes(8).hex().encode(),
            orjson.dumps(span.name),
            1 if span.kind is SpanKind.INTERNAL else _KINDS[span.kind.name],
            context.trace_flags | (_REMOTE if parent and parent.is_remote else _LOCAL),
            span.start_time,
            rest,
            _attributes(span.attributes),
        )
    )


def lines(spans: Iterable[Encoded], file_bytes: int) -> Iterator[tuple[bytes, int]]:
    """Lines of bounded size, each with its number of spans."""
    limit = min(_LINE_BYTES, file_bytes // 2)
    batch: list[Encoded] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += len(span[1])
        if size >= limit or len(batch) == _LINE_SPANS:
            yield _LINE % resource_spans(batch), len(batch)
            batch, size = [], 0
    if batch:
        yield _LINE % resource_spans(batch), len(batch)


def resource_spans(spans: Iterable[Encoded]) -> bytes:
    """The items of a `resourceSpans` array."""
    groups: dict[Origin, list[bytes]] = {}
    for origin, text in spans:
        groups.setdefault(origin, []).append(text)
    return b",".join(_group(origin, texts) for origin, texts in groups.items())


def _group(origin: Origin, spans: list[bytes]) -> bytes:
    resource, scope = origin.resource, origin.scope
    return (
        b'{"resource":{"attributes":[%b]}%b,"scopeSpans":[{"scope":{"name":%b%b,"attributes":[%b]}%b,"spans":[%b]}]}'
        % (
            _attributes(resource.attributes),
            _optional(b"schemaUrl", resource.schema_url),
            orjson.dumps(scope.name),
            _optional(b"version", scope.version),
            _attributes(scope.attributes),
            _optional(b"schemaUrl", scope.schema_url),
            b",".join(spans),
        )
    )


def _optional(key: bytes, text: str | None) -> bytes:
    return b',"%b":%b' % (key, orjson.dumps(text)) if text else b""


def _event(event: Event) -> bytes:
    parts = orjson.dumps(event.name), event.timestamp, _attributes(event.attributes)
    return b'{"name":%b,"timeUnixNano":"%d","attributes":[%b]}' % parts


def _link(link: Link) -> bytes:
    context = link.context
    return b'{"traceId":"%032x","spanId":"%016x","flags":%d%b,"attributes":[%b]}' % (
        context.trace_id,
        context.span_id,
        context.trace_flags | (_REMOTE if context.is_remote else _LOCAL),
        _optional(b"traceState", context.trace_state.to_header()),
        _attributes(link.attributes),
    )


def _attributes(attributes: Mapping[str, Any] | None) -> bytes:
    cached = _pairs.get
    return b",".join([cached(pair) or _pair(pair) for pair in attributes.items()]) if attributes else b""


def _pair(pair: tuple[str, Any]) -> bytes:
    key, value = pair
    text = orjson.dumps({"key": key, "value": _value(value)})
    # Only text is kept: as keys, 1, 1.0 and True are one.
    if type(value) is str and len(text) < 256:
        if len(_pairs) > 4096:
            _pairs.clear()
        _pairs[pair] = text = bytes(memoryview(text))  # orjson's result holds a far larger buffer
    return text


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"arrayValue": {"values": [_value(item) for item in value]}}

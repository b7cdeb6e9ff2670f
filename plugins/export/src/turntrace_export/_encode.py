"""Spans as OTLP JSON, built directly: the stock encoders cost more than the span did."""

from binascii import hexlify
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import orjson
from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, SpanKind, StatusCode

from ._outgoing import Origin, Outgoing

# The opening of a span's group, and the span. A backlog of bytes alone brings on no full garbage collection.
Encoded = tuple[bytes, bytes]

_LINE = b'{"resourceSpans":[%b]}\n'
_LINE_SPANS = 512
_LINE_BYTES = 2**18
_LOCAL, _REMOTE = 0x100, 0x300  # the flags that say whether the parent is in another process
_KINDS = {kind.name: kind.value + 1 for kind in SpanKind}
_OK, _ERROR, _INTERNAL = StatusCode.OK, StatusCode.ERROR, SpanKind.INTERNAL
_SHORT, _CACHED = 256, 4096
_names: dict[str, bytes] = {}
_pairs: dict[tuple[str, Any], bytes] = {}


def encode(span: Outgoing) -> Encoded:
    context, parent, status = span.context, span.parent, span.status
    code = status.status_code
    rest = b',"parentSpanId":"%b"' % hexlify(parent.span_id.to_bytes(8)) if parent else b""
    if span.end_time is not None:
        rest += b',"endTimeUnixNano":"%d"' % span.end_time
    if code is _OK:
        rest += b',"status":{"code":1}'
    elif code is _ERROR:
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
    return _opening(span.origin), (
        b'{"traceId":"%b","spanId":"%b","name":%b,"kind":%d,"flags":%d,"startTimeUnixNano":"%d"%b,"attributes":[%b]}'
        % (
            hexlify(context.trace_id.to_bytes(16)),
            hexlify(context.span_id.to_bytes(8)),
            _quoted(span.name),
            1 if span.kind is _INTERNAL else _KINDS[span.kind.name],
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
    groups: defaultdict[bytes, list[bytes]] = defaultdict(list)
    for opening, text in spans:
        groups[opening].append(text)
    return b",".join(b"%b%b]}]}" % (opening, b",".join(texts)) for opening, texts in groups.items())


@lru_cache(maxsize=256)
def _opening(origin: Origin) -> bytes:
    resource, scope = origin.resource, origin.scope
    return b'{"resource":{"attributes":[%b]}%b,"scopeSpans":[{"scope":{"name":%b%b,"attributes":[%b]}%b,"spans":[' % (
        _attributes(resource.attributes),
        _optional(b"schemaUrl", resource.schema_url),
        orjson.dumps(scope.name),
        _optional(b"version", scope.version),
        _attributes(scope.attributes),
        _optional(b"schemaUrl", scope.schema_url),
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
    text = b'{"key":%b,"value":%b}' % (_quoted(key), _value(value))
    # Only text is kept: as keys, 1, 1.0 and True are one.
    if type(value) is str and len(text) < _SHORT:
        if len(_pairs) > _CACHED:
            _pairs.clear()
        _pairs[pair] = text
    return text


def _quoted(name: str) -> bytes:
    if (text := _names.get(name)) is None:
        text = bytes(memoryview(orjson.dumps(name)))  # orjson's own result holds a far larger buffer
        if len(_names) > _CACHED:
            _names.clear()
        if len(text) < _SHORT:
            _names[name] = text
    return text


def _value(value: Any) -> bytes:
    if isinstance(value, str):
        return b'{"stringValue":%b}' % orjson.dumps(value)
    if isinstance(value, bool):
        return b'{"boolValue":true}' if value else b'{"boolValue":false}'
    if isinstance(value, int):
        return b'{"intValue":"%d"}' % value
    if isinstance(value, float):
        return b'{"doubleValue":%b}' % orjson.dumps(value)
    return b'{"arrayValue":{"values":[%b]}}' % b",".join(map(_value, value))

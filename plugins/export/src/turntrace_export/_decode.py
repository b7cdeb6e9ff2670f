"""A line of OTLP JSON as spans that the official exporters can send."""

import base64
from typing import Any

import orjson
from opentelemetry.sdk.trace import Event
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from ._outgoing import Origin, Outgoing, SharedResource

_IS_REMOTE = 0x200


def decode(document: bytes) -> list[Outgoing]:
    """Raises ValueError for anything but OTLP JSON. Spans that have not ended are left out."""
    spans = []
    try:
        request = orjson.loads(document)
        for group in () if "resourceLogs" in request or "resourceMetrics" in request else request["resourceSpans"]:
            resource = SharedResource(_attributes(group.get("resource") or {}), _text(group, "schemaUrl"))
            for scoped in group.get("scopeSpans") or ():
                scope = scoped.get("scope") or {}
                names = _text(scope, "name"), _text(scope, "version"), _text(scoped, "schemaUrl")
                origin = Origin(resource, InstrumentationScope(*names, _attributes(scope)))
                spans += [_span(span, origin) for span in scoped.get("spans") or () if span.get("endTimeUnixNano")]
    except orjson.JSONDecodeError as error:
        raise ValueError("it is not valid JSON") from error
    except (AttributeError, LookupError, TypeError, RecursionError, OverflowError) as error:
        raise ValueError("it is not OTLP JSON with spans") from error
    return spans


def _span(span: dict[str, Any], origin: Origin) -> Outgoing:
    status = span.get("status") or {}
    code = status.get("code") or 0
    code = StatusCode[code.removeprefix("STATUS_CODE_")] if isinstance(code, str) else StatusCode(code)
    kind = span.get("kind") or 1
    return Outgoing(
        origin,
        _context(span, "spanId"),
        _context(span, "parentSpanId") if span.get("parentSpanId") else None,
        _text(span, "name"),
        SpanKind[kind.removeprefix("SPAN_KIND_")] if isinstance(kind, str) else SpanKind(kind - 1),
        _unsigned(span, "startTimeUnixNano", 64),
        _unsigned(span, "endTimeUnixNano", 64),
        Status(code, _text(status, "message") if code is StatusCode.ERROR else None),
        _attributes(span),
        [
            Event(_text(event, "name"), _attributes(event), _unsigned(event, "timeUnixNano", 64))
            for event in span.get("events") or ()
        ],
        [Link(_context(link, "spanId"), _attributes(link)) for link in span.get("links") or ()],
        _unsigned(span, "droppedAttributesCount", 32),
        _unsigned(span, "droppedEventsCount", 32),
        _unsigned(span, "droppedLinksCount", 32),
    )


def _context(holder: dict[str, Any], key: str) -> SpanContext:
    trace_id, span_id = bytes.fromhex(holder["traceId"]), bytes.fromhex(holder[key])
    if (len(trace_id), len(span_id)) != (16, 8):
        raise ValueError("an id has the wrong length")
    flags = _unsigned(holder, "flags", 32)
    state = TraceState.from_header([holder["traceState"]]) if holder.get("traceState") else None
    is_remote = bool(flags & _IS_REMOTE)
    return SpanContext(int.from_bytes(trace_id), int.from_bytes(span_id), is_remote, TraceFlags(flags & 0xFF), state)


def _text(holder: dict[str, Any], key: str) -> str:
    return str(holder.get(key) or "")


def _unsigned(holder: dict[str, Any], key: str, bits: int) -> int:
    if (number := int(holder.get(key) or 0)) >> bits:
        raise ValueError(f"{key} is out of range")
    return number


def _attributes(holder: dict[str, Any], key: str = "attributes") -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in holder.get(key) or ()}


def _value(value: dict[str, Any]) -> Any:
    if "stringValue" in value:
        return value["stringValue"]
    if "intValue" in value:
        return int(value["intValue"])
    if "doubleValue" in value:
        return float(value["doubleValue"])
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values") or ()]
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"], "values")
    if "bytesValue" in value:
        return base64.b64decode(value["bytesValue"])
    return value.get("boolValue")

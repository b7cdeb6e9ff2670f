"""The body of an OTLP request, as a line of a recording."""

import base64
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from turntrace_analysis import decode
from turntrace_export.otlp import Record


class Batch(NamedTuple):
    line: bytes
    records: list[Record]
    rejected: int
    """Spans without a trace id or a span id. They cost the others nothing."""


def from_protobuf(body: bytes) -> Batch:
    """Raises ValueError."""
    try:
        request = json_format.MessageToDict(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    except DecodeError:
        raise ValueError("the body is not an OTLP trace request in protobuf") from None
    # Protobuf's own JSON has base64 where OTLP's has hex.
    for scope in _scopes(request):
        for span in scope.get("spans", ()):
            for holder in (span, *span.get("links", ())):
                for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                    holder[key] = base64.b64decode(holder[key]).hex()
    return _batch(request)


def from_json(body: bytes) -> Batch:
    """Raises ValueError."""
    try:
        request = json.loads(body.decode("utf-8-sig", "replace"), parse_constant=str)
        if request != {} and "resourceSpans" not in request.keys():  # noqa: SIM118 (only an object has keys)
            raise ValueError('the body has no "resourceSpans"')
        return _batch(request)
    except json.JSONDecodeError as error:
        raise ValueError(f"the body is not JSON ({error})") from None
    except (AttributeError, TypeError, RecursionError):
        raise ValueError("the body is JSON, but not an OTLP trace request") from None


def _scopes(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for group in request.get("resourceSpans") or ():
        yield from group.get("scopeSpans") or ()


def _batch(request: dict[str, Any]) -> Batch:
    rejected = 0
    for scope in _scopes(request):
        given = scope.get("spans") or ()
        scope["spans"] = [span for span in given if span.get("traceId") and span.get("spanId")]
        rejected += len(given) - len(scope["spans"])
    text = json.dumps({"resourceSpans": request.get("resourceSpans")}, ensure_ascii=False, separators=(",", ":"))
    line = text.encode(errors="replace")  # JavaScript sends half a surrogate pair when it cuts a long value short
    try:
        return Batch(line, decode(line), rejected)
    except ValueError as error:
        raise ValueError(f"the body is not an OTLP trace request ({str(error).partition(': ')[2]})") from None

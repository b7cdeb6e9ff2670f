"""The pause token. Users store tokens, so any change to what is in one needs a new version."""

from collections.abc import Mapping
from typing import Any, NamedTuple
lazy import base64
lazy import json
lazy import zlib

from opentelemetry import trace

from .._privacy import sanitize

_VERSION = "tt1"
_MAX_BYTES = 16_000_000
_MAX_ENTRIES = 128


def sanitized(values: Mapping[str, Any]) -> dict[str, Any]:
    """A mapping that came from another process, as a bounded number of attributes."""
    return {sanitize(key): sanitize(value) for key, value in list(values.items())[:_MAX_ENTRIES]}


class PausedSpan(NamedTuple):
    type: str
    enclosing: int
    """The index, in the token, of the span around it."""
    parent: int
    span_id: str
    """Empty if its type was off."""
    start_time: int
    fields: dict[str, Any]
    inherited: dict[str, Any]
    """Handed-down attributes, and labels under their attribute keys."""
    notes: dict[str, Any]


class Pause(NamedTuple):
    root: trace.SpanContext
    paused_at: int
    spans: list[PausedSpan]
    """The root first, and each span after those that it names."""


def encode(pause: Pause) -> str:
    ids = pause.root
    body = [f"{ids.trace_id:032x}", f"{ids.span_id:016x}", ids.trace_flags, ids.trace_state.to_header()]
    packed = zlib.compress(json.dumps([*body, pause.paused_at, pause.spans], separators=(",", ":")).encode())
    return f"{_VERSION}.{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"


def decode(token: str) -> Pause:
    """Raises some exception if the token is not one of ours."""
    version, _, text = token.strip().partition(".")
    if version != _VERSION:
        raise ValueError("unknown version")
    unpacked = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), _MAX_BYTES)
    trace_id, span_id, flags, state, paused_at, rows = json.loads(unpacked)
    spans = [_checked(PausedSpan(*row)) for row in rows]
    if not spans:
        raise ValueError("no span")
    for index, span in enumerate(spans[1:], start=1):
        if not (0 <= span.enclosing < index and 0 <= span.parent < index):
            raise ValueError("spans out of order")
    root = trace.SpanContext(
        int(trace_id, 16),
        int(span_id, 16),
        is_remote=True,
        trace_flags=trace.TraceFlags(flags),
        trace_state=trace.TraceState.from_header([state] if state else []),
    )
    return Pause(root, int(paused_at), spans)


def _checked(span: PausedSpan) -> PausedSpan:
    """A token may have been changed by anyone who stored it."""
    return PausedSpan(
        str(span.type),
        int(span.enclosing),
        int(span.parent),
        str(span.span_id),
        int(span.start_time),
        sanitized(span.fields),
        sanitized(span.inherited),
        sanitized(span.notes),
    )

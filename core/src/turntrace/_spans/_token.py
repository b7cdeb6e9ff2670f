"""The pause token. Users store tokens, so any change to what is in one needs a new version."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

import attrs
from opentelemetry import trace

from .._privacy import sanitize

_VERSION = "tt1"
_MAX_BYTES = 16_000_000
_MAX_ENTRIES = 128


def sanitized(values: Mapping[str, Any]) -> dict[str, Any]:
    """A mapping that came from another process, as a bounded number of attributes."""
    return {sanitize(key): sanitize(value) for key, value in list(values.items())[:_MAX_ENTRIES]}


@attrs.frozen
class PausedSpan:
    type: str = attrs.field(converter=str)
    enclosing: int = attrs.field(converter=int)
    """The index, in the token, of the span around it."""
    parent: int = attrs.field(converter=int)
    span_id: str = attrs.field(converter=str)
    """Empty if its type was off."""
    start_time: int = attrs.field(converter=int)
    fields: dict[str, Any] = attrs.field(converter=sanitized)
    inherited: dict[str, Any] = attrs.field(converter=sanitized)
    """Handed-down attributes, and labels under their attribute keys."""
    notes: dict[str, Any] = attrs.field(converter=sanitized)


@attrs.frozen
class Pause:
    root: trace.SpanContext
    paused_at: int
    spans: list[PausedSpan]
    """The root first, and each span after those that it names."""


def encode(pause: Pause) -> str:
    ids = pause.root
    rows = [attrs.astuple(span, recurse=False) for span in pause.spans]
    body = [f"{ids.trace_id:032x}", f"{ids.span_id:016x}", ids.trace_flags, ids.trace_state.to_header()]
    packed = zlib.compress(json.dumps([*body, pause.paused_at, rows], separators=(",", ":")).encode())
    return f"{_VERSION}.{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"


def decode(token: str) -> Pause:
    """Raises some exception if the token is not one of ours."""
    version, _, text = token.strip().partition(".")
    if version != _VERSION:
        raise ValueError("unknown version")
    unpacked = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), _MAX_BYTES)
    trace_id, span_id, flags, state, paused_at, rows = json.loads(unpacked)
    spans = [PausedSpan(*row) for row in rows]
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

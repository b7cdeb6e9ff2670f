"""A pause that outlives the process."""

import base64
import json
import zlib
from typing import Any

import attrs
from opentelemetry import trace

from .._interaction import interaction
from .._spans import _ending, _open, _runtime, _starting
from .._spans._context import HANDED_DOWN, OTEL, Context
from .._spans._parents import rejoin
from .._spans._span import Span
from .._spans._types import DECLARED, SpanType
from .._warnings import warn_once
from ._carrier import mended

_PREFIX = "tt1."  # the format's version
_MAX_BYTES = 16_000_000


@attrs.frozen
class _Paused:
    """One span in a token. Users store tokens, so a change here needs a new version."""

    type: str = attrs.field(converter=str)
    outer: int = attrs.field(converter=int)  # the place in the token of the span around it
    parent: int = attrs.field(converter=int)
    span_id: str = attrs.field(converter=str)  # empty if its type was off
    start_time: int = attrs.field(converter=int)
    fields: dict[str, Any] = attrs.field(converter=mended)
    inherited: dict[str, Any] = attrs.field(converter=mended)
    notes: dict[str, Any] = attrs.field(converter=mended)


def suspend(root: Span) -> str:
    places, spans = {root: 0}, [root]

    def place_of(span: Span | None, link: str) -> int | None:
        while span is not None and span not in places:
            span = getattr(span, link)
        return None if span is None else places[span]

    for span in list(_open.spans):
        if span is not root and place_of(span._outer, "_outer") is not None:
            places[span] = len(spans)
            spans.append(span)
    if root._plan and root.outcome not in (None, "paused"):
        root.config.misuse(f"a {root.type.name} span was suspended after it had ended")
    for span in reversed(spans):
        if not span.outcome:
            span.tally = False  # its continuation is the one to count
            _ending.close(span, "paused", None)

    paused = [
        _Paused(
            span.type.name,
            place_of(span._outer, "_outer") or 0,
            place_of(span.parent, "parent") or 0,
            f"{span.otel.get_span_context().span_id:016x}" if span.on else "",
            span.start_time,
            {name: span.fields[name] for name in span.type.identity if span._plan and name in span.fields},
            dict(span.inherited) if span.type.scope or span is root else {},
            dict(span.notes) if span.type.scope or span is root else {},
        )
        for span in spans
    ]
    ids = root._face.get_span_context()  # if its type is off, that is the span around it
    rows = [attrs.astuple(was, recurse=False) for was in paused]
    body = [f"{ids.trace_id:032x}", f"{ids.span_id:016x}", ids.trace_flags, ids.trace_state.to_header()]
    body += [root.end_time, rows]
    packed = zlib.compress(json.dumps(body, separators=(",", ":")).encode())
    return _PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def resume(token: str) -> Span:
    """Continue what `suspend()` paused, in any process. The span that is returned has started."""
    config = _runtime.discover()
    try:
        above, paused_at, paused = _read(token)
    except Exception:
        if config:
            warn_once(hash(repr(token)), "turntrace: a pause token could not be read, so a new turn starts")
        return interaction().start()

    spans: list[Span] = []
    for was in paused:
        span = Span(DECLARED.get(was.type) or SpanType(was.type), was.fields, spans[was.parent] if spans else None)
        span.resumes, span.start_time, span._started = was.span_id or None, was.start_time, True
        if config:
            context = Context({HANDED_DOWN: (was.inherited, was.notes), OTEL: None if spans else above})
            _starting.begin(span, config, context, paused_at)
            span._active = config.clock()
            if spans:
                span._outer = spans[was.outer]
            else:
                rejoin(span)
            span.hand_down(was.inherited, **was.notes)
        spans.append(span)
    spans[0].open_spans = spans[1:]
    return spans[0]


def _read(token: str) -> tuple[trace.Span, int, list[_Paused]]:
    version, _, text = token.strip().partition(".")
    packed = base64.urlsafe_b64decode(text + "==")
    trace_id, span_id, flags, state, paused_at, rows = json.loads(zlib.decompressobj().decompress(packed, _MAX_BYTES))
    paused = [_Paused(*row) for row in rows]
    in_order = all(
        0 <= min(was.outer, was.parent) <= max(was.outer, was.parent) < max(place, 1)
        for place, was in enumerate(paused)
    )
    if f"{version}." != _PREFIX or not in_order:
        raise ValueError
    ids = trace.SpanContext(
        int(trace_id, 16),
        int(span_id, 16),
        is_remote=True,
        trace_flags=trace.TraceFlags(flags),
        trace_state=trace.TraceState.from_header([state] if state else []),
    )
    return trace.NonRecordingSpan(ids), int(paused_at), paused

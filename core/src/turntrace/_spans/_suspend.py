"""Pausing a span and all that is open in it."""

from collections.abc import Callable

from .._model import _labels
from .._runtime import _sweeper
from .._warnings import report_misuse
from . import _sdk, _token
from ._base import BaseSpan
from ._stages import PAUSE


def suspend(root: BaseSpan) -> str:
    if root.is_traced and root.outcome not in (None, "paused"):
        report_misuse(f"a {root.type.name} span was suspended after it had ended")
    indexes = {root: 0}
    for span in _sweeper.open_spans.copy():
        if isinstance(span, BaseSpan) and span is not root and _waits_with(span, indexes):
            indexes[span] = len(indexes)
    for span in reversed(indexes):
        span.close("paused", ended_by=PAUSE)
    # If the root's type is off, its current OpenTelemetry span is the one around it.
    ids = root.current_otel_span.get_span_context()
    return _token.encode(_token.Pause(ids, root.end_time, [_describe(span, indexes) for span in indexes]))


def _waits_with(span: BaseSpan | None, paused: dict[BaseSpan, int]) -> bool:
    """Whether it lies inside what is paused. A subagent that has outlived its tool runs on by itself."""
    while span is not None and span not in paused:
        if span.type.scope and span.placement.parent and span.placement.parent.outcome:
            return False
        span = span.placement.enclosing
    return span is not None


def _describe(span: BaseSpan, indexes: dict[BaseSpan, int]) -> _token.PausedSpan:
    def nearest_paused(step: Callable[[BaseSpan], BaseSpan | None]) -> int:
        above = step(span)
        while above is not None and above not in indexes:
            above = step(above)
        return 0 if above is None else indexes[above]

    hands_down = span.type.scope or indexes[span] == 0
    labels = {_labels.PREFIX + key: value for key, value in span.labels.items()}
    return _token.PausedSpan(
        type=span.type.name,
        enclosing=nearest_paused(lambda inner: inner.placement.enclosing),
        parent=nearest_paused(lambda inner: inner.placement.parent),
        span_id=_sdk.span_id_of(span.otel) if span.on else "",
        start_time=span.start_time,
        fields={name: span.fields[name] for name in span.type.identity if span.is_traced and name in span.fields},
        inherited={**span.heritage.attributes, **labels} if hands_down else {},
        notes=dict(span.heritage.notes) if hands_down else {},
    )

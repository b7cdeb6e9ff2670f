"""The one way in which a span ends."""

from __future__ import annotations

from functools import partial
from threading import get_ident
from typing import TYPE_CHECKING

from .._warnings import report_failure
from . import _open, _writing
from ._context import Context
from ._outcomes import Outcome

if TYPE_CHECKING:
    from ._span import Span


def close(span: Span, outcome: Outcome, error: BaseException | str | None, later: bool = False) -> None:
    """Take the one right to end the span, and end it now, or soon where no plugin may run or one would block."""
    plan = span._plan
    if plan is None:
        span.outcome = span.outcome or outcome
        return
    if not _open.spans.pop(span, False):
        if span.outcome:
            return
        with _open.lock:  # a sweep may be under way
            if not span.swept:
                return
            span.swept = False
    span.outcome = outcome
    span.end_time = plan.config.clock()
    _open.note_activity(span._outer, span.end_time)
    # A scope's totals need what has ended beneath it, and a tree is whole once its root has ended.
    is_held_up = (span.type.scope or span.parent is None) and bool(_open.deferred)
    if (is_held_up or (span.type.ready and not span.type.ready())) and span.parent and not plan.config.strict:
        later = True
    if later or (_open.collecting and _open.collecting == get_ident()):
        _open.defer(partial(finish, span, error))
    else:
        if is_held_up:
            _open.finish_deferred()
        finish(span, error)


def finish(span: Span, error: BaseException | str | None) -> None:
    plan = span._plan
    assert plan
    config = plan.config
    extras, span._extras = span._extras, None
    try:
        if span._twin and span.on:
            span.resumes = f"{span.otel.get_span_context().span_id:016x}"
            _writing.start(span, plan, Context(), span.otel, span._twin.end_time)
        if span.outcome == "failed":
            span._own.update(config.gate.error(error))
        for plugin, call in plan.at_end:
            try:
                call(span)
            except Exception as failure:
                report_failure(f"plugin {plugin!r}", failure)
        span._extras = extras and dict(config.gate.own_attributes(extras))
        _writing.end(span, plan)
    except Exception as failure:
        if config.strict:
            raise
        report_failure(f"ending a {span.type.name} span", failure)

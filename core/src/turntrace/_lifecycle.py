"""The one way in which a span starts, takes fields and ends."""

from __future__ import annotations

import copy
from threading import get_ident
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import INVALID_SPAN

from . import _open, _runtime, _writing
from ._context import HANDED_DOWN, OTEL, Context
from ._outcomes import Outcome, describe
from ._parents import locate, place
from ._plan import Plan
from ._plugins import guarded
from ._values import mend
from ._warnings import report_failure

if TYPE_CHECKING:
    from ._config import Config
    from ._span import Span


def begin(span: Span, config: Config, context: Any, at: int | None = None) -> None:
    try:
        nearest, otel = locate(context)
        given = span._given
        if given is None and (nearest is None or nearest.outcome):
            _runtime.refresh(config)
            if otel is None and config.remote_parent:
                context = Context({**context, **config.remote_parent})
                otel = context.get(OTEL)
        plan = span.type.plan
        if plan is None or plan.config is not config:
            plan = span.type.plan = Plan(span.type, config)
        if plan.ttl_seconds < _open.shortest_ttl:
            _open.watch(plan.ttl_seconds)

        span.on = plan.on
        under = place(span, nearest, otel, config)
        if source := span.parent or span._invoker:
            span.inherited, span.notes = source.inherited, (span._outer or source).notes
        elif handed := context.get(HANDED_DOWN):
            span.inherited, span.notes = handed
        span._plan, span._given = plan, None
        span._active = at = at or config.clock()
        span.start_time = span.start_time or at

        extras, span._own = span._own, {**plan.constants, **span.inherited}
        fields, span.fields = span.fields, {}
        apply(span, plan, fields)
        if plan.in_conversation and (session := span.inherited.get("session.id")):
            span._own["gen_ai.conversation.id"] = session
        if span.type.prepare:
            guarded(plan.owner, span.type.prepare, span)
        if plan.on:
            span._face = _writing.start(span, plan, context, under, at)
        else:
            span._face = given._face if given and given._plan else otel or INVALID_SPAN
    except Exception as error:
        span.on, span._plan = False, None
        if config.strict:
            raise
        report_failure(f"starting a {span.type.name} span", error)
        return
    _open.spans[span] = True
    for plugin, call in config.hooks.span_start:
        try:
            call(span)
        except Exception as error:
            report_failure(f"plugin {plugin!r}", error)
    span._extras = extras


def apply(span: Span, plan: Plan, fields: dict[str, Any]) -> None:
    own = span._own
    for name, value in fields.items():
        if value is not None and (keys := plan.keys.get(name) or _unplanned(span, plan, name, value)):
            value = span.fields[name] = mend(value)
            for key in keys:
                own[key] = value
    if plan.hands_down and span.on:
        span.inherited = {**span.inherited, **{key: own[key] for key in plan.hands_down if key in own}}


def _unplanned(span: Span, plan: Plan, name: str, value: Any) -> tuple[str, ...]:
    if key := plan.content_keys.get(name):
        if span.on and (text := plan.config.gate.content(key, value)) is not None:
            span._own[key] = text
    elif span.type.fields is None and name not in ("parent", "outcome", "error"):
        return (mend(f"{plan.name}.{name}"),)
    else:
        plan.config.misuse(f"a {span.type.name} span has no field {name!r}; use set_attribute() for other attributes")
    return ()


def close(span: Span, outcome: Outcome, error: BaseException | str | None, later: bool = False) -> None:
    """Take the one right to end the span, and end it now, or soon where no plugin may run."""
    plan = span._plan
    if plan is None:
        span.outcome = span.outcome or outcome
        return
    if not _open.spans.pop(span, False):
        with _open.lock:  # a sweep may be under way
            if not span.swept:
                return
            span.swept = False
    span.outcome = outcome
    span.end_time = plan.config.clock()
    _open.note_activity(span._outer, span.end_time)
    if later or (_open.collecting and _open.collecting == get_ident()):
        _open.defer(span, error)
    else:
        if _open.deferred:
            _open.finish_deferred()
        finish(span, error)


def sweep(span: Span, now: int) -> None:
    """Write the span as aborted. That is a guess, so it is a copy that ends, and the span itself stays usable."""
    span._own = {**span._first, **span._own}
    twin = copy.copy(span)
    twin.fields, twin._own = dict(span.fields), dict(span._own)
    twin.swept, twin.outcome, twin.end_time = True, "aborted", now
    twin._own[f"{span.config.namespace}.span.ttl_expired"] = True
    twin._own[f"{span.config.namespace}.span.duration_ms"] = (now - span.start_time) // 1_000_000
    span.swept, span.tally, span._twin = True, False, twin
    finish(twin, None)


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
            span._own.update(describe(error, config.gate))
        for plugin, call in plan.at_end:
            try:
                call(span)
            except Exception as failure:
                report_failure(f"plugin {plugin!r}", failure)
        span._extras = extras
        _writing.end(span, plan)
    except Exception as failure:
        if config.strict:
            raise
        report_failure(f"ending a {span.type.name} span", failure)

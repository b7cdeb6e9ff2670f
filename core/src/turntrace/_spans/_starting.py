"""The one way in which a span starts and takes fields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opentelemetry.trace import INVALID_SPAN

from .._privacy import sanitize as mend
from .._warnings import guarded, report_failure
from . import _open, _runtime, _sweep, _writing
from ._context import HANDED_DOWN, OTEL, Context
from ._parents import locate, place
from ._plan import Plan

if TYPE_CHECKING:
    from .._setup._config import Config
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
        if plan.ttl_seconds < _sweep.shortest_ttl:
            _sweep.watch(plan.ttl_seconds)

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

"""The one way in which a span starts, takes fields and ends, and what the SDK is told of it."""

from __future__ import annotations

import copy
from threading import get_ident
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import INVALID_SPAN, Link, Status, StatusCode

from . import _open, _runtime
from ._context import HANDED_DOWN, OTEL, Context, get_context
from ._outcomes import Outcome, describe
from ._parents import locate, place
from ._plan import Plan
from ._values import mend
from ._warnings import report_failure

if TYPE_CHECKING:
    from opentelemetry import trace

    from ._config import Config
    from ._span import Span

_OK = Status(StatusCode.OK)
_COUNTED_ONCE = ("gen_ai.operation.name", "gen_ai.tool.")


def begin(span: Span, config: Config, context: Any = None, at: int | None = None) -> None:
    try:
        context = get_context() if context is None else context
        nearest, otel = locate(context)
        if span._given is None and (nearest is None or nearest.outcome):
            _runtime.refresh(config)
            if otel is None and config.remote_parent:
                context = Context({**context, **config.remote_parent})
                otel = context.get(OTEL)
        plan = span.type.plan
        if plan is None or plan.config is not config:
            plan = span.type.plan = Plan(span.type, config)
        if plan.ttl_seconds < _open.shortest_ttl:
            _open.watch(plan.ttl_seconds)

        under = place(span, nearest, otel, config)
        _inherit(span, plan, context)
        span._active = at = at or config.clock()
        span.start_time = span.start_time or at
        extras, span._own = span._own, {**span.inherited}
        fields, span.fields = span.fields, {}
        span.on = plan.on
        apply(span, plan, fields)
        if plan.on:
            span._face = _start_otel(span, plan, context, under, at)
        else:
            span._face = span._given._face if span._given and span._given._plan else otel or INVALID_SPAN
        span._given = None
    except Exception as error:
        span.on = False
        if config.strict:
            raise
        report_failure(f"starting a {span.type.name} span", error)
        return
    span._plan = plan
    _open.spans[span] = True
    for plugin, call in config.hooks.span_start:
        try:
            call(span)
        except Exception as error:
            report_failure(f"plugin {plugin!r}", error)
    span._extras = extras


def _inherit(span: Span, plan: Plan, context: Any) -> None:
    parent = span.parent
    if source := parent or span._invoker:
        span.inherited = source.inherited
        span.notes = (span._outer or source).notes
    elif handed := context.get(HANDED_DOWN):
        span.inherited, span.notes = handed
    if parent is not None:
        if span.type.linked and plan.on:
            span._invoker, span.parent = parent, None
        else:
            span.scope = parent if parent.type.scope else parent.scope
    if span.parent is None and plan.on:
        span._outer = None  # a root keeps no other turn alive


def apply(span: Span, plan: Plan, fields: dict[str, Any]) -> None:
    own = span._own
    for name, value in fields.items():
        if value is None:
            continue
        if (keys := plan.keys.get(name)) is None and not (keys := _unplanned(span, plan, name, value)):
            continue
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


def _start_otel(span: Span, plan: Plan, context: Any, under: trace.Span | None, at: int) -> trace.Span:
    first = plan.constants
    if plan.sampler_keys:
        first = {**first, **{key: span._own.pop(key) for key in plan.sampler_keys if key in span._own}}
    if span.resumes:
        first = {**_not_yet_counted(first, None), "turntrace.resumes": span.resumes}
    span._first = first

    name = plan.name
    if not plan.classic and span.type.operation:
        label = span.type.identity and span.fields.get(span.type.identity[0])
        name = f"{span.type.operation} {label}"[:256] if label else span.type.operation

    namespace, links, invoker = plan.config.namespace, None, span._invoker
    if span.parent is None and (invoker or span.type.linked) and not span.resumes:
        if target := invoker.otel if invoker else under:
            ids = target.get_span_context()
            links = [Link(ids, {f"{namespace}.link.kind": "invoker"})]
            span._own[f"{namespace}.invoker.trace_id"] = f"{ids.trace_id:032x}"
            span._own[f"{namespace}.invoker.span_id"] = f"{ids.span_id:016x}"
        under = None
    elif span.parent is None:
        span._host = under
    if context.get(OTEL) is not under:
        context = Context({**context, OTEL: under})

    tracer = plan.config.providers.tracer
    assert tracer
    otel = span.otel = tracer.start_span(name, context, span.type.kind, first, links, at)
    if invoker:
        span._invoker = None
        if not invoker.outcome:
            spawned = invoker._own.setdefault(f"{namespace}.spawned.trace_ids", [])
            spawned.append(f"{otel.get_span_context().trace_id:032x}")
    return otel


def close(span: Span, outcome: Outcome, error: BaseException | str | None, *, later: bool = False) -> None:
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
    now = span.end_time = plan.config.clock()
    _open.note_activity(span._outer, now)
    if later or (_open.collecting and _open.collecting == get_ident()):
        _open.defer(span, error)
    else:
        if _open.deferred:
            _open.finish_deferred()
        finish(span, error)


def sweep(span: Span, now: int) -> None:
    """Write the span as aborted. That is a guess, so it is a copy that ends, and the span itself stays usable."""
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
    config, own = plan.config, span._own
    try:
        if span._twin and span.on:
            span.resumes = f"{span.otel.get_span_context().span_id:016x}"
            _start_otel(span, plan, Context(), span.otel, span._twin.end_time)
        if span.outcome == "failed":
            own.update(describe(error, config.gate))
        extras, span._extras = span._extras, None
        for plugin, call in config.hooks.span_end:
            try:
                call(span)
            except Exception as failure:
                report_failure(f"plugin {plugin!r}", failure)
        span._extras = extras
        if span.outcome != "completed":
            own[f"{config.namespace}.outcome"] = span.outcome
        if span.on:
            _end_otel(span, plan, _not_yet_counted(own, span._twin) if span.resumes else own)
        if span.type.event and config.providers.logger and span.tally:
            _emit_event(span, plan)
    except Exception as failure:
        if config.strict:
            raise
        report_failure(f"ending a {span.type.name} span", failure)


def _end_otel(span: Span, plan: Plan, own: dict[str, Any]) -> None:
    otel = span.otel
    otel.set_attributes(own)
    if extras := span._extras:
        otel.set_attributes({key: extras[key] for key in list(extras) if key not in own and key not in span._first})
        if getattr(otel, "dropped_attributes", 0):  # at its limit, some SDK versions evict the oldest
            otel.set_attributes({**span._first, **own})
    if span.outcome == "failed":
        otel.set_status(Status(StatusCode.ERROR, own.get("exception.message") or own.get("error.type")))
    elif span.outcome == "completed" and plan.classic:
        otel.set_status(_OK)
    otel.end(span.end_time)


def _emit_event(span: Span, plan: Plan) -> None:
    name = f"{plan.config.namespace}.{span.type.event}"
    left_out = {*plan.constants, *plan.content_keys.values(), "exception.stacktrace"}
    attributes = {key: value for key, value in {**span._first, **span._own}.items() if key not in left_out}
    attributes["duration_ms"] = (span.end_time - span.start_time) / 1e6
    attributes[f"{plan.config.namespace}.outcome"] = span.outcome
    plan.config.providers.logger.emit(
        timestamp=span.end_time, context=Context({OTEL: span._face}), event_name=name, body=name, attributes=attributes
    )


def _not_yet_counted(attributes: dict[str, Any], swept: Span | None) -> dict[str, Any]:
    """A continuation repeats nothing that a back end would count twice: its usage is what has been added since."""
    kept = {key: value for key, value in attributes.items() if not key.startswith(_COUNTED_ONCE)}
    for key, written in swept._own.items() if swept else ():
        if (".usage." in key or key.endswith(".cost_usd")) and {type(written), type(kept.get(key))} <= {int, float}:
            kept[key] -= written
            if kept[key] <= 0:
                del kept[key]
    return kept

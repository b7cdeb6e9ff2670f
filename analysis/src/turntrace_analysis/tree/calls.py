"""Leaves each model call's usage on exactly one span, however many layers wrote it down."""

from collections import defaultdict

import msgspec

from turntrace_analysis.draft import Draft
from turntrace_analysis.facts import TOTALS
from turntrace_analysis.spans import AGENTS, DUPLICATE, UNTYPED, WORKFLOW, Call, Span, ancestors_of, nearest_above
from turntrace_analysis.tree.retries import note_attempts

_BARRIERS = AGENTS | {"tool", "tool.execution", WORKFLOW}


def merge_nested(draft: Draft) -> None:
    """Makes one call of the spans that wrap one another with no tool or agent between them."""
    for span in draft.spans:
        if span.type == DUPLICATE:
            draft.mark_duplicate(span, span.parent)
    beneath: defaultdict[Span | None, list[Span]] = defaultdict(list)
    for span in reversed(draft.spans):
        calls = beneath.pop(span, [])
        if span.type in _BARRIERS:
            continue
        parent = span.parent
        if span.call:
            # A call that began after this one had ended only inherited its context.
            later = [call for call in calls if call.start >= span.end > span.start]
            inside = [call for call in calls if not call.start >= span.end > span.start]
            calls = later + _settle(draft, span, sorted(inside, key=lambda call: call.start))
        # The shorter list joins the longer, or a deep chain would take quadratic time.
        shorter, beneath[parent] = sorted((calls, beneath[parent]), key=len)
        beneath[parent] += shorter
    _promote_untyped(draft)


def _settle(draft: Draft, outer: Span, inside: list[Span]) -> list[Span]:
    """Decides between a span's own usage and that of the calls inside it, and returns the spans that keep theirs."""
    if not inside:
        return [outer]
    if len(inside) == 1:
        [inner] = inside
        keeps_outer = outer.type == "llm_request" and (outer.is_exact or not inner.is_exact)
        keeper, other = (outer, inner) if keeps_outer else (inner, outer)
        first, second = (outer, inner) if outer.is_exact and not inner.is_exact else (inner, outer)
        keeper.call = combined(first.call, second.call)
        _give_up(draft, other)
        return [keeper]

    *earlier, last = inside
    are_attempts = all(span.outcome == "failed" for span in earlier)
    are_silent = not any(span.call and span.call.is_reported for span in inside)
    if outer.type == "llm_request" and (are_attempts or (are_silent and outer.call and outer.call.is_reported)):
        outer.call = combined(outer.call, last.call)
        note_attempts(outer, inside)
        for span in inside:
            _give_up(draft, span)
        return [outer]
    if outer.type == "llm_request":
        draft.retype(outer, UNTYPED, outer.record.name)
    if outer.call:
        outer.call.is_total = True
    return inside


def _give_up(draft: Draft, span: Span) -> None:
    if span.type == "llm_request":
        draft.mark_duplicate(span, span.parent)
    span.call = None


def _promote_untyped(draft: Draft) -> None:
    """A span with token counts and a model is a model call, unless it is the sum over agents that it holds."""
    candidates = [span for span in draft.spans if span.type == UNTYPED and span.call and not span.call.is_total]
    if not candidates:
        return
    tool_above = nearest_above(draft.spans, frozenset({"tool"}))
    holds_agent = ancestors_of([span for span in draft.spans if span.type in AGENTS and not tool_above[span]])
    for span in candidates:
        if span.call and span.call.model and span not in holds_agent:
            draft.retype(span, "llm_request", span.call.model)


def combined(best: Call | None, other: Call | None) -> Call | None:
    """What two spans say of one call. The counts come from one of them, as each has its own way of counting."""
    if best is None or other is None:
        return best or other
    call = msgspec.structs.replace(best)
    if best.input_tokens is None and best.output_tokens is None:
        for field in TOTALS:
            setattr(call, field, getattr(other, field))
    elif best.input_tokens == other.input_tokens:
        for field in TOTALS:
            if getattr(best, field) is None:
                setattr(call, field, getattr(other, field))
    for field in ("cost_usd", "model", "provider", "last_attempt_at", "first_token_at"):
        if getattr(best, field) is None:
            setattr(call, field, getattr(other, field))
    call.failed_attempts = best.failed_attempts or other.failed_attempts
    call.billing = {**(other.billing or {}), **(best.billing or {})}
    if best.cost_usd is not None and "cost_source" not in (best.billing or {}):
        call.billing.pop("cost_source", None)
    return call

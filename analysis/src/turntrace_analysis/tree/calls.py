"""Leaves each model call's usage on exactly one span, however many layers of instrumentation wrote it down."""

from collections import defaultdict
from typing import Any

from turntrace_analysis.spans import UNTYPED, Call, Span
from turntrace_analysis.tree.dialects import AGENT

_BARRIERS = frozenset({"tool", "tool.execution", "interaction", "subagent", AGENT})
_AMOUNTS = Call.__struct_fields__[:6]


def add_continued(first: Call | None, more: Call | None) -> Call | None:
    """A continuation holds only the usage that was added since the part before it."""
    if first is None or more is None:
        return first or more
    amounts: list[Any] = [_add(getattr(first, field), getattr(more, field)) for field in _AMOUNTS]
    amounts += more.model or first.model, more.provider or first.provider
    return Call(*amounts)


def _add(one: float | None, other: float | None) -> float | None:
    return other if one is None else one + (other or 0)


def count_once(spans: list[Span]) -> None:
    """Of nested spans with usage and no tool or agent between them, only the innermost keep it.

    A tool's or an agent's own total is kept only when nothing beneath it reported any. `spans` has parents first.
    """
    if all([span.type == "llm_request" and not span.children for span in spans if span.call]):  # noqa: C419
        return
    inner: defaultdict[Span | None, list[Span]] = defaultdict(list)  # calls beneath, with no barrier on the way
    unreported: defaultdict[Span | None, list[Span]] = defaultdict(list)  # the same, through barriers too
    has_report: set[Span | None] = set()
    for span in reversed(spans):
        calls, silent = inner.pop(span, []), unreported.pop(span, [])
        if span.type in _BARRIERS:
            calls = []
            if span.call and span.call.is_reported and span not in has_report:
                _clear(silent)
            else:
                span.call = None
        elif span.call:
            calls = _settle(span, span.call, calls)
        if span.call and not span.call.is_reported:
            silent.append(span)
        if span in has_report or (span.call and span.call.is_reported):
            has_report.add(span.parent)
        _hand_up(inner, span.parent, calls)
        _hand_up(unreported, span.parent, silent)
    for span in spans:
        if span.call and span.type == UNTYPED and span.call.model:
            span.type, span.category, span.name = "llm_request", "model", span.call.model


def _settle(outer: Span, own: Call, calls: list[Span]) -> list[Span]:
    """Decides between a span's own usage and that of the calls inside it, and returns the spans that keep theirs."""
    if not any(span.call and span.call.is_reported for span in calls) and (own.is_reported or not calls):
        if len(calls) == 1 and outer.type == UNTYPED:  # a wrapper that knows what the request itself did not say
            calls[0].call, outer.call = own, None
            return calls
        _clear(calls)
        return [outer]
    outer.call = None
    if len(calls) == 1 and (call := calls[0].call):
        call.model, call.provider = call.model or own.model, call.provider or own.provider
        call.cost_usd = own.cost_usd if call.cost_usd is None else call.cost_usd
        if calls[0].type == UNTYPED and outer.type == "llm_request":
            outer.call, calls[0].call = call, None
            return [outer]
    return calls


def _clear(spans: list[Span]) -> None:
    for span in spans:
        span.call = None
    spans.clear()


def _hand_up(lists: defaultdict[Span | None, list[Span]], parent: Span | None, spans: list[Span]) -> None:
    if spans:  # the shorter list joins the longer, or a deep chain would take quadratic time
        longer, shorter = (spans, lists[parent]) if len(spans) > len(lists[parent]) else (lists[parent], spans)
        longer += shorter
        lists[parent] = longer

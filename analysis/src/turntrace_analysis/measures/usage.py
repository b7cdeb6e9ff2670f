"""Tokens and cost, added up."""

import functools
import importlib
from types import ModuleType

import msgspec

from turntrace_analysis.spans import Call, Span


class Usage(msgspec.Struct, gc=False):
    """The sum over some model calls. It covers only those that reported: see `unreported` and `unpriced`."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float = 0.0
    unreported: int = 0
    """Calls without token counts."""
    unpriced: int = 0
    """Calls without a cost."""

    @property
    def has_tokens(self) -> bool:
        return self.unreported < self.calls

    @property
    def has_cost(self) -> bool:
        return self.unpriced < self.calls

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.cost_usd += other.cost_usd
        self.unreported += other.unreported
        self.unpriced += other.unpriced


def usage_of_call(call: Call, when: int) -> Usage:
    """The cost is the one that the span carries, else the model's list price at the time."""
    cost = _list_price(call, when) if call.cost_usd is None else call.cost_usd
    return Usage(
        1,
        call.input_tokens or 0,
        call.output_tokens or 0,
        call.cache_read_tokens or 0,
        call.cache_write_tokens or 0,
        call.reasoning_tokens or 0,
        cost or 0.0,
        int(call.input_tokens is None and call.output_tokens is None),
        int(cost is None),
    )


def _list_price(call: Call, when: int) -> float | None:
    if not call.model or call.input_tokens is None or call.output_tokens is None:
        return None
    counts = {
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cache_read_tokens": call.cache_read_tokens or 0,
        "cache_write_tokens": call.cache_write_tokens or 0,
        "reasoning_tokens": call.reasoning_tokens or 0,
    }
    return _pricing().price(call.model, call.provider, counts, when / 1e9)  # type: ignore[no-any-return]


@functools.cache
def _pricing() -> ModuleType:
    """Imported late, because it takes longer than all the rest of `show`."""
    return importlib.import_module("turntrace_llm")


def usage_by_span(spans: list[Span]) -> dict[Span, Usage]:
    """For each of a turn's `spans` with a model call in or beneath it, the sum of those. Linked subagents are apart."""
    totals: dict[Span, Usage] = {}
    root = spans[0]
    for span in reversed(spans):
        if span.call:
            usage = usage_of_call(span.call, span.start)
            if span in totals:
                usage.add(totals[span])
            totals[span] = usage
        elif span in totals:
            usage = totals[span]
        else:
            continue
        if span is not root and span.parent is not None:
            if span.parent in totals:
                totals[span.parent].add(usage)
            else:
                totals[span.parent] = msgspec.structs.replace(usage)
    return totals

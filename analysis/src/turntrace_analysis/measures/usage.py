"""Tokens and cost, added up."""

import msgspec

from turntrace_analysis.measures.prices import cost_of_call
from turntrace_analysis.spans import Call, Span


class Usage(msgspec.Struct, gc=False):
    """The sum over some model calls. It covers only those that reported: see `unreported` and `unpriced`.

    A turn's and a row's are shared, so add only to a new one or to a copy.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float = 0.0
    unreported: int = 0
    """Calls without token counts, or with only one side counted."""
    unpriced: int = 0
    """Calls without a cost, or with a part of it missing."""
    reported: int = 0
    priced: int = 0
    uncounted: int = 0
    """Agents that made an unknown number of calls, which `calls` leaves out."""
    input_with_cache_count: int = 0
    """The input of the calls that said how much of it was read from the cache."""

    @property
    def is_empty(self) -> bool:
        return not self.calls and not self.uncounted and not self.reported

    @property
    def has_tokens(self) -> bool:
        return self.reported > 0

    @property
    def has_cost(self) -> bool:
        return self.priced > 0

    def copy(self) -> Usage:
        return msgspec.structs.replace(self)

    def add(self, other: Usage) -> None:
        self.calls += other.calls
        self.reported += other.reported
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.priced += other.priced
        self.cost_usd += other.cost_usd
        # The rest are often zero, and looking is cheaper than adding.
        if other.input_with_cache_count or other.cache_read_tokens:
            self.input_with_cache_count += other.input_with_cache_count
            self.cache_read_tokens += other.cache_read_tokens
        if other.cache_write_tokens or other.reasoning_tokens:
            self.cache_write_tokens += other.cache_write_tokens
            self.reasoning_tokens += other.reasoning_tokens
        if other.unreported or other.unpriced or other.uncounted:
            self.unreported += other.unreported
            self.unpriced += other.unpriced
            self.uncounted += other.uncounted


def usage_in_tree(spans: list[Span]) -> tuple[dict[Span, Usage], dict[Span, Usage]]:
    """Each call's usage, and for each span the sum over the calls in and beneath it. `spans` have parents first."""
    own: dict[Span, Usage] = {}
    totals: dict[Span, Usage] = {}
    root = spans[0]
    for span in reversed(spans):
        if span.call is not None:
            own[span] = usage_of(span.call, span.start, span in totals)
            if span in totals:
                totals[span].add(own[span])
            else:
                totals[span] = own[span]
        if span in totals and span is not root and (parent := span.parent) is not None:
            if parent in totals:
                totals[parent].add(totals[span])
            else:
                totals[parent] = totals[span].copy()
    return own, totals


def usage_of(call: Call, when: int, has_requests: bool = False) -> Usage:
    """`has_requests` says whether there are spans for the calls that an agent's total covers."""
    if call.is_in_total or call.was_refused:
        return Usage(calls=1)
    cost, is_incomplete = cost_of_call(call, when)
    has_counts = call.input_tokens is not None or call.output_tokens is not None
    has_both = call.input_tokens is not None and call.output_tokens is not None
    return Usage(
        0 if call.is_total else 1,
        call.input_tokens or 0,
        call.output_tokens or 0,
        call.cache_read_tokens or 0,
        call.cache_write_tokens or 0,
        call.reasoning_tokens or 0,
        cost or 0.0,
        0 if has_both or (has_counts and call.is_embedding) else 1,  # an embedding has no output to count
        1 if is_incomplete else 0,
        1 if has_counts else 0,
        0 if cost is None else 1,
        1 if call.is_total and not (has_requests and call.is_reported) else 0,
        0 if call.cache_read_tokens is None else call.input_tokens or 0,
    )

"""An agent's own total of tokens: it stands in for calls that report nothing, and shows when a call is missing."""

import math

from turntrace_analysis.spans import SCOPES, Call, Span, ancestors_of

type Tokens = tuple[float, float]
"""Input and output."""

_NO_TOKENS = (0, 0)
_UNKNOWN = (math.inf, math.inf)  # no total is above it


def settle_totals(spans: list[Span]) -> dict[Span, Tokens]:
    """The usage on any span but a request counts only if nothing beneath it reported any. Returns the other totals."""
    unused: dict[Span, Tokens] = {}
    has_report: set[Span | None] = set()
    for span in reversed(spans):
        if span.call and span.type != "llm_request":
            if not span.call.is_reported:
                span.call = None
            elif span in has_report:
                unused[span] = span.call.input_tokens or 0, span.call.output_tokens or 0
                span.call = None
            else:
                span.call.is_total = True
        if span in has_report or (span.call and span.call.is_reported):
            has_report.add(span.parent)
    under_total: set[Span | None] = set()
    for span in spans:
        if span.parent in under_total:
            under_total.add(span)
            if span.call:
                span.call.is_in_total = True
        elif span.call and span.call.is_total:
            under_total.add(span)
    return unused


def note_missing_calls(spans: list[Span], unused: dict[Span, Tokens]) -> None:
    """Gives an agent unknown usage if its total is above the sum of its calls, as when a call's span was dropped.

    The difference is not added, because some libraries keep one running total over several runs.
    """
    totals = {span: _rolled_up(span) for span in spans if span.type in SCOPES} | unused
    sums = _sums(spans)
    short = [span for span, total in totals.items() if _is_above(total, sums.get(span, _NO_TOKENS))]
    if not short:
        return
    # A subagent can share its caller's running total. Nothing is missing beneath a total that adds up.
    adds_up: set[Span | None] = set()
    for span in spans:
        if span.parent in adds_up or (span in sums and totals.get(span) == sums[span]):
            adds_up.add(span)
    short = [span for span in short if span not in adds_up and span.call is None]
    above = ancestors_of(short)
    for span in short:
        if span not in above:
            span.call = Call(is_total=True)
    for span in above.union(short):
        if "model" not in span.partly_reported:
            span.partly_reported += ("model",)


def _rolled_up(agent: Span) -> Tokens:
    given, output = agent.fact("rolled_up_input_tokens"), agent.fact("rolled_up_output_tokens")
    return (given, output) if type(given) is int and type(output) is int else _NO_TOKENS


def _is_above(total: Tokens, found: Tokens) -> bool:
    """One side alone may differ only in how it counts the cache or the reasoning."""
    return total[0] > found[0] and total[1] > found[1]


def _sums(spans: list[Span]) -> dict[Span | None, Tokens]:
    """For each span with a call beneath it, the tokens of those calls."""
    sums: dict[Span | None, Tokens] = {}
    for span in reversed(spans):
        if span in sums:
            _add(sums, span.parent, sums[span])
        if span.call is not None and not span.call.is_in_total:
            is_silent = span.call.input_tokens is None and span.outcome != "failed"
            own = span.call.input_tokens or 0, span.call.output_tokens or 0
            _add(sums, span.parent, _UNKNOWN if is_silent else own)
    return sums


def _add(sums: dict[Span | None, Tokens], span: Span | None, more: Tokens) -> None:
    given, output = sums.get(span, _NO_TOKENS)
    sums[span] = given + more[0], output + more[1]

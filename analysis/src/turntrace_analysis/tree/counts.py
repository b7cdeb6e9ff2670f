"""Brings other libraries' token counts to one meaning: input includes the cache, and output the reasoning."""

from turntrace_analysis.facts import TOTALS
from turntrace_analysis.spans import Call, Span


def settle_counts(spans: list[Span]) -> None:
    for span in spans:
        if span.call and not span.is_exact:
            _forget_zeros(span.call)
            _add_what_was_counted_apart(span.call, _total_of(span))


def _forget_zeros(call: Call) -> None:
    """No call has an empty prompt. Some libraries write zeros where they got no counts, as from a stream."""
    if call.input_tokens == 0 and not call.output_tokens and call.cost_usd is None:
        for field in TOTALS:
            setattr(call, field, None)


def _total_of(span: Span) -> int:
    text = str(span.fact("total_tokens"))
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def _add_what_was_counted_apart(call: Call, total: int) -> None:
    if call.input_tokens is None or call.output_tokens is None:
        return
    rest = total - call.input_tokens - call.output_tokens
    cached = (call.cache_read_tokens or 0) + (call.cache_write_tokens or 0)
    reasoning = call.reasoning_tokens or 0
    if reasoning and (rest == reasoning or reasoning > call.output_tokens):
        call.output_tokens += reasoning
    elif rest == cached:
        call.input_tokens += cached
    elif rest > 0 and not reasoning and "gemini" in (call.model or ""):
        call.output_tokens += rest  # Gemini's thinking is billed as output, and older libraries have no key for it
        call.reasoning_tokens = rest

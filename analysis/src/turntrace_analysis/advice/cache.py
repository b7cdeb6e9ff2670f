"""The finding `cache_misses`: prompts that were paid for in full, though most had just been sent."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

import msgspec

from turntrace_analysis.advice.advisor import Advisor, Change
from turntrace_analysis.advice.callers import CALLERS, calls_by_agent
from turntrace_analysis.measures.usage import usage_of
from turntrace_analysis.spans import Call, Span, nearest_above
from turntrace_analysis.turn import Turn

MIN_CACHED_TOKENS = 1024  # providers cache no shorter prompt
CACHE_BLOCK_TOKENS = 128  # and only in whole blocks
CACHE_LIFE_NS = 300 * 10**9


class _Prompt(msgspec.Struct, gc=False):
    """What one call sent."""

    model: str
    start: int
    end: int
    tokens: int
    cached: int | None

    def missed(self, earlier: _Prompt) -> int:
        """How many of the earlier call's tokens this one could have read from the cache, and did not."""
        if MIN_CACHED_TOKENS <= earlier.tokens <= self.tokens and 0 <= self.start - earlier.end <= CACHE_LIFE_NS:
            missed = earlier.tokens - (self.cached or 0)
            return missed if missed >= CACHE_BLOCK_TOKENS else 0
        return 0

    def change(self, saves_usd: float) -> Change:
        return Change(self.model, saves_usd=saves_usd, evidence=["uncounted" if self.cached is None else "counted"])


def _prompts(requests: list[Span]) -> Iterator[tuple[_Prompt, Call]]:
    for request in requests:
        call = request.call
        if call and call.input_tokens and request.outcome != "failed":
            yield _Prompt(request.name, request.start, request.end, call.input_tokens, call.cache_read_tokens), call


def _cache_misses(turn: Turn) -> Iterator[Change]:
    for requests in calls_by_agent(turn, "llm_request"):
        last: dict[str, _Prompt] = {}
        for prompt, call in _prompts(requests):
            earlier, last[prompt.model] = last.get(prompt.model), prompt
            if earlier and prompt.missed(earlier):
                yield prompt.change(_saved_by_cache(call, prompt.start, earlier.tokens))


class _Ends(msgspec.Struct, gc=False):
    """A turn's first and last call, for the cache misses between turns."""

    agent: str
    first: _Prompt
    first_call: Call
    """It is priced only if it turns out to be a miss, as the price list takes long to load."""
    last: _Prompt


def _ends_of(turn: Turn) -> _Ends | None:
    """Of the calls that the turn's own agent made."""
    callers = nearest_above(turn.spans, CALLERS)
    requests = [span for span in turn.spans if span.type == "llm_request" and callers[span] in (turn.root, None)]
    prompts = list(_prompts(sorted(requests, key=attrgetter("start"))))
    if not prompts or prompts[-1][0].tokens < MIN_CACHED_TOKENS:
        return None
    (first, call), (last, _) = prompts[0], prompts[-1]
    return _Ends(turn.root.name, first, msgspec.structs.replace(call, billing=dict(call.billing or {})), last)


def _cache_misses_between(earlier: _Ends, later: _Ends) -> Iterator[Change]:
    """A conversation that goes on has a longer prompt than before."""
    sent, prompt = earlier.last, later.first
    goes_on = (earlier.agent, sent.model) == (later.agent, prompt.model) and prompt.tokens > sent.tokens
    if goes_on and prompt.missed(sent):
        yield prompt.change(_saved_by_cache(later.first_call, prompt.start, sent.tokens))


def _saved_by_cache(call: Call, when: int, cached: int) -> float:
    """As a share of the recorded cost, which need not be the list price."""
    written = min(call.cache_write_tokens or 0, (call.input_tokens or 0) - cached)
    as_it_was = msgspec.structs.replace(call, cost_usd=None)
    changed = msgspec.structs.replace(as_it_was, cache_read_tokens=cached, cache_write_tokens=written)
    before, after = usage_of(as_it_was, when), usage_of(changed, when)
    if not before.cost_usd or not after.has_cost:
        return 0.0
    return usage_of(call, when).cost_usd * max(0.0, 1 - after.cost_usd / before.cost_usd)


def _cache_misses_message(name: str, evidence: Counter[str]) -> str:
    message = (
        f"Calls to {name} paid in full for what the call before had sent. Turn on prompt caching, and keep the "
        "prompt's beginning the same. This assumes that the prompt only grew, and leaves out any fee for caching it."
    )
    return message if evidence["counted"] else f"{message} The trace has no cache counts: it may be on already."


cache_misses = Advisor(
    "cache_misses",
    _cache_misses,
    _cache_misses_message,
    saves_time=False,
    remember=_ends_of,
    changes_between=_cache_misses_between,
)

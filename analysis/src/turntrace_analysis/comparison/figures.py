"""The few numbers that are kept of each turn, to compare it or to hold it to a budget."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from turntrace_analysis.measures.causes import Without, duration_of
from turntrace_analysis.turn import Turn

_TOKENS = ("input_tokens", "output_tokens")
_COUNTED = ("cost_usd", *_TOKENS, "model_calls", "tool_calls")
METRICS = ("duration_ms", *_COUNTED, "error_rate")


class Figures(msgspec.Struct, gc=False):
    """One turn's. Each of `METRICS` is a field."""

    start: int
    trace_id: str
    span_id: str
    invoker: str | None
    """For a linked subagent, the trace that launched it."""
    test: str | None
    """Its label `test`."""
    is_running: bool
    duration_ms: float
    cost_usd: float
    input_tokens: int
    output_tokens: int
    model_calls: int
    tool_calls: int
    error_rate: int
    """1 if the turn failed or was lost, else 0."""
    incomplete: tuple[str, ...]
    """The metrics whose true value may be higher."""

    @classmethod
    def of(cls, turn: Turn, without: Without) -> Figures:
        root, usage = turn.root, turn.usage
        return cls(
            root.start,
            turn.trace_id,
            root.span_id,
            turn.invoker_ids[0] if turn.invoker_ids else None,
            turn.labels.get("test"),
            root.outcome == "running",
            duration_of(turn, without) / 1e6,
            usage.cost_usd,
            usage.input_tokens,
            usage.output_tokens,
            usage.calls,
            [span.type for span in turn.spans].count("tool"),
            int(root.outcome in ("failed", "lost")),
            _incomplete(turn),
        )

    @property
    def order(self) -> tuple[int, str, str]:
        return self.start, self.trace_id, self.span_id


def _incomplete(turn: Turn) -> tuple[str, ...]:
    if turn.root.outcome in ("running", "lost"):
        return ("duration_ms", *_COUNTED)
    usage, found = turn.usage, []
    has_unseen_calls = "model" in turn.unreported
    if usage.unpriced or (has_unseen_calls and not usage.has_cost):
        found.append("cost_usd")
    if usage.unreported or (has_unseen_calls and not usage.has_tokens):
        found += _TOKENS
    if usage.uncounted or has_unseen_calls:
        found.append("model_calls")
    if "tool" in turn.unreported:
        found.append("tool_calls")
    return tuple(found)


def add_linked(turns: Iterable[Figures], linked: Iterable[Figures]) -> None:
    """Adds each linked subagent's calls, tokens and cost to the turn that launched it, if that is among `turns`."""
    launched = defaultdict(list)
    for subagent in sorted(linked, key=lambda each: each.order):
        launched[subagent.invoker].append(subagent)
    if not launched:
        return
    # Of several turns in one trace, a subagent belongs to the last that began before it.
    for turn in sorted((each for each in turns if each.trace_id in launched), key=lambda each: -each.start):
        siblings = launched[turn.trace_id]
        mine = [each for each in siblings if each.start >= turn.start]
        launched[turn.trace_id] = [each for each in siblings if each.start < turn.start]
        for subagent in mine:
            if subagent.trace_id != turn.trace_id:
                mine += launched.pop(subagent.trace_id, ())  # those that it launched in turn
            for metric in _COUNTED:
                setattr(turn, metric, getattr(turn, metric) + getattr(subagent, metric))
            turn.incomplete += tuple(each for each in subagent.incomplete if each in _COUNTED)

"""Joins linked subagents to the spans that launched them, across traces."""

from collections.abc import Iterable

from turntrace_export.otlp import hex_id

from turntrace_analysis.spans import Span
from turntrace_analysis.turn import Turn


def connect(turns: Iterable[Turn], strays: bool = False) -> list[Turn]:
    """Sets `Turn.invoker` and `Span.launched`, and returns the turns in order of start.

    Strays are left out, unless they are asked for or there is nothing else.
    """
    found = sorted(turns, key=_in_order)
    invoking_traces = {turn.invoker_ids[0] for turn in found if turn.invoker_ids}
    invokers: dict[tuple[str, str], tuple[Turn, Span]] = {}
    for turn in found:
        for span in turn.spans if invoking_traces else ():
            if span.trace_id in invoking_traces:
                for part in (span.record, *span.continuations):
                    invokers[span.trace_id, hex_id(part.span_id, 16)] = turn, span
    for turn in found:
        if turn.invoker is None and turn.invoker_ids in invokers:
            assert turn.invoker_ids is not None
            invoking_turn, invoker = invokers[turn.invoker_ids]
            if invoking_turn is not turn:
                turn.invoking_turn, turn.invoker = invoking_turn, invoker
                invoker.launched += (turn,)
    return found if strays else [turn for turn in found if not turn.stray] or found


def with_launched(turns: Iterable[Turn]) -> list[Turn]:
    """The turns, the linked subagents that they launched, and so on down, in order of start."""
    found = list(turns)
    seen = set(found)
    for turn in found:
        launched = [each for span in turn.spans for each in span.launched if each not in seen]
        seen.update(launched)
        found += launched
    return sorted(found, key=_in_order)


def _in_order(turn: Turn) -> tuple[int, str, str]:
    return turn.root.start, turn.trace_id, turn.root.span_id

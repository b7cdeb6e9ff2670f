"""Which turns a command works on. Each function returns them in order of start, linked both ways."""

import heapq
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from turntrace_analysis.errors import InputError
from turntrace_analysis.reading.reader import Reader
from turntrace_analysis.reading.tail import tails
from turntrace_analysis.tree.links import connect, with_launched
from turntrace_analysis.turn import Turn

_SKEW_NS = 60 * 10**9


def load(*paths: str | os.PathLike[str]) -> Iterator[Turn]:
    """The turns in some files or folders, in order of start. With no path, those in the recording folder."""
    yield from read_turns(paths)


def read_turns(
    source: Reader | Sequence[str | os.PathLike[str]] = (),
    *,
    session: str | None = None,
    trace: str | None = None,
    slowest: int | None = None,
) -> list[Turn]:
    """All turns, or those that pass every filter given, with the linked subagents that they launched.

    `trace` is an id or its beginning. Raises `InputError` if there is no such turn.
    """
    reader = source if isinstance(source, Reader) else Reader(source)
    if session is None and trace is None and slowest is None:
        turns = connect(turn for each in reader.traces() for turn in each.turns)
        if not turns:
            raise reader.nothing_found()
        return turns

    # Only ids are kept while choosing; the chosen traces are then read again.
    launched: defaultdict[str, list[str]] = defaultdict(list)
    matches: list[tuple[int, str, str]] = []
    stray_matches: list[tuple[int, str, str]] = []
    any_turn = False
    for each in reader.traces():
        for turn in each.turns:
            any_turn = True
            if turn.invoker_ids:
                launched[turn.invoker_ids[0]].append(turn.trace_id)
            if (trace is None or turn.trace_id.startswith(trace.lower())) and session in (None, turn.session_id):
                # Nobody waited for a linked subagent, so it is not among the slowest turns.
                aside = turn.stray or (slowest is not None and turn.invoker_ids)
                (stray_matches if aside else matches).append((turn.root.duration, turn.trace_id, turn.root.span_id))
    if not any_turn:
        raise reader.nothing_found()
    matches = matches or stray_matches
    if not matches:
        asked = " and ".join(f"{name} {value}" for name, value in (("session", session), ("trace", trace)) if value)
        raise InputError(f"No turn has {asked}. `turntrace show --all` lists the turns with their ids.")
    chosen = {match[1:] for match in (heapq.nlargest(slowest, matches) if slowest else matches)}
    trace_ids = list({trace_id for trace_id, _ in chosen})
    for trace_id in trace_ids:
        trace_ids += launched.pop(trace_id, ())
    turns = connect((turn for each in reader.traces(only=set(trace_ids)) for turn in each.turns), strays=True)
    return with_launched(turn for turn in turns if (turn.trace_id, turn.root.span_id) in chosen)


def last_turn(reader: Reader) -> list[Turn]:
    """The turn that started last, with the linked subagents that it launched."""
    for blocks, horizon in tails(reader.files):
        last: Turn | None = None
        linked: deque[Turn] = deque()
        for trace in reader.traces(blocks):
            for turn in trace.turns:
                if turn.invoker_ids:
                    linked.append(turn)
                if last is None or _lateness(turn) > _lateness(last):
                    last = turn
                    while linked and linked[0].root.end < last.root.start - _SKEW_NS:
                        linked.popleft()
        # The head of a turn that is cut off by the horizon may look like a turn of its own.
        if last and last.is_whole and not last.invoker_ids and last.root.start > horizon:
            break
    if last is None:
        raise reader.nothing_found()
    connect({last, *linked})
    return with_launched([last])


def _lateness(turn: Turn) -> tuple[bool, bool, bool, int, str, str]:
    """Any real turn goes before a linked subagent, a fragment or a stray."""
    return not turn.stray, not turn.invoker_ids, turn.is_whole, turn.root.start, turn.trace_id, turn.root.span_id


def turns_since(reader: Reader, since: int) -> list[Turn]:
    """The turns that are running, or that ended after `since` (Unix nanoseconds)."""
    for blocks, horizon in tails(reader.files):
        if horizon < since:
            turns = connect(turn for trace in reader.traces(blocks) for turn in trace.turns)
            recent = [turn for turn in turns if turn.root.end > since]
            if all(turn.root.start > horizon for turn in recent):
                return recent
    raise AssertionError("the last tail is the whole input")

"""Which turns a command works on. Each function returns them in order of start, linked both ways."""

import heapq
import os
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from turntrace_analysis.errors import InputError
from turntrace_analysis.filters import EVERY_TURN, Filter, When
from turntrace_analysis.measures.causes import Without, duration_of
from turntrace_analysis.reading.files import Block
from turntrace_analysis.reading.reader import Reader
from turntrace_analysis.reading.tail import tails
from turntrace_analysis.scanning import Census, places_to_look
from turntrace_analysis.tree.links import connect, with_launched
from turntrace_analysis.turn import Turn

HELD_SPANS = 20_000  # about 100 MB
_SKEW_NS = 60 * 10**9


class _Entry(NamedTuple):
    """What is kept of a turn while the input is read for the first time. Entries sort in order of start."""

    start: int
    trace_id: str
    span_id: str
    duration: int
    spans: int

    @classmethod
    def of(cls, turn: Turn, without: Without = None) -> _Entry:
        return cls(turn.root.start, turn.trace_id, turn.root.span_id, duration_of(turn, without), len(turn.spans))


def load(
    *paths: str | os.PathLike[str],
    where: Mapping[str, object] | Iterable[str] | None = None,
    since: When | None = None,
    until: When | None = None,
    failed: bool = False,
) -> Iterator[Turn]:
    """The turns in some files or folders, in order of start. With no path, those in the recording folder.

    `where` maps keys to values, or lists terms such as `user!=ann`. `since` and `until` take a date, a time or an age.
    """
    return select(Reader(paths), Filter.of(where, since, until, failed=failed))


def stream_turns(
    reader: Reader, wanted: Filter = EVERY_TURN, *, slowest: int | None = None, without: Without = None
) -> Iterator[Turn]:
    """As `select`, but it raises `InputError` at once if no turn is wanted."""
    index = _index(reader, wanted, slowest, without)
    if not index.census.wanted:
        raise InputError(f"{index.census.why_empty(reader, wanted)} `turntrace list` lists the turns with their ids.")
    return _read_in_order(reader, index)


def select(
    reader: Reader, wanted: Filter = EVERY_TURN, *, slowest: int | None = None, without: Without = None
) -> Iterator[Turn]:
    """The wanted turns and the linked subagents that they launched. Raises `InputError` if there is no turn at all.

    A large input is read twice: once to put the turns in order, and then a batch at a time.
    """
    yield from _read_in_order(reader, _index(reader, wanted, slowest, without))


class _Index(NamedTuple):
    """What the first reading found."""

    matches: list[_Entry]
    related: dict[str, set[str]]
    """Traces that launched one another."""
    held: list[Turn]
    """Every turn, if there are few."""
    blocks: list[Block] | None
    census: Census


def _index(reader: Reader, wanted: Filter, slowest: int | None, without: Without) -> _Index:
    for blocks in places_to_look(reader, wanted):
        index = _index_of_blocks(reader, blocks, wanted, slowest, without)
        if index.census.is_conclusive:
            break
    if not index.census.turns:
        raise reader.nothing_found()
    index.census.check_keys()
    return index


def _index_of_blocks(
    reader: Reader, blocks: list[Block] | None, wanted: Filter, slowest: int | None, without: Without
) -> _Index:
    matches: list[_Entry] = []
    last_resort: list[_Entry] = []
    related: defaultdict[str, set[str]] = defaultdict(set)
    held: list[Turn] = []
    census = Census(wanted.keys)
    spans = 0
    for trace in reader.traces(blocks):
        for turn in trace.turns:
            spans += len(turn.spans)
            held.append(turn)
            if turn.invoker_ids:
                related[turn.invoker_ids[0]].add(turn.trace_id)
                related[turn.trace_id].add(turn.invoker_ids[0])
        for turn in census.choose(trace.turns, wanted):
            # Nobody waited for a linked subagent, so it is not among the slowest turns.
            is_aside = turn.stray or (slowest is not None and turn.invoker_ids)
            (last_resort if is_aside else matches).append(_Entry.of(turn, without))
        if spans > HELD_SPANS:
            held.clear()
    matches = matches or last_resort
    matches = sorted(
        heapq.nlargest(slowest, matches, key=lambda entry: (entry.duration, entry)) if slowest else matches
    )
    return _Index(matches, related, held, blocks, census)


def _read_in_order(reader: Reader, index: _Index) -> Iterator[Turn]:
    matches, related, held, blocks, _ = index
    for batch in _batches(matches):
        turns = held or [turn for trace in reader.traces(blocks, _trace_ids(batch, related)) for turn in trace.turns]
        ids = {entry[1:3] for entry in batch}
        chosen = {turn for turn in connect(turns, strays=True) if (turn.trace_id, turn.root.span_id) in ids}
        for turn in with_launched(chosen):
            if turn in chosen or not _is_among(matches, turn):  # else its own batch has it
                yield turn


def _batches(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    first = spans = 0
    for number, entry in enumerate(entries, 1):
        spans += entry.spans
        if spans > HELD_SPANS or number == len(entries):
            yield entries[first:number]
            first, spans = number, 0


def _trace_ids(batch: list[_Entry], related: dict[str, set[str]]) -> set[str]:
    pending = [entry.trace_id for entry in batch]
    found: set[str] = set()
    while pending:
        if (trace_id := pending.pop()) not in found:
            found.add(trace_id)
            pending += related.get(trace_id, ())
    return found


def _is_among(entries: list[_Entry], turn: Turn) -> bool:
    entry = _Entry.of(turn)
    at = bisect_left(entries, entry[:3])
    return at < len(entries) and entries[at][:3] == entry[:3]


def last_turn(reader: Reader) -> list[Turn]:
    """The turn that started last, with the linked subagents that it launched."""
    for blocks, horizon in tails(reader):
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
    for blocks, horizon in tails(reader):
        if horizon < since:
            turns = connect(turn for trace in reader.traces(blocks) for turn in trace.turns)
            recent = [turn for turn in turns if turn.root.end > since]
            if all(turn.root.start > horizon for turn in recent):
                return recent
    raise AssertionError("the last tail is the whole input")

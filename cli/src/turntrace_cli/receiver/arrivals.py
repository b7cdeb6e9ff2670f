"""Tells when a turn has ended, from spans that arrive in any order."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from turntrace_analysis import Turn, build_trace, connect
from turntrace_export.otlp import Record, hex_id

SETTLE_SECONDS = 0.3  # batches that were sent together can overtake each other
QUIET_SECONDS = 10  # twice the SDKs' batch delay
MAX_HELD_BYTES = 64 * 2**20


@dataclass
class _Trace:
    records: list[Record] = field(default_factory=list)
    size: float = 0
    changed: float = 0
    unbuilt_since: float | None = None
    turns: list[Turn] = field(default_factory=list)
    given: dict[str, int] = field(default_factory=dict)  # a paused or swept turn is given again once it has gone on


class Arrivals:
    """Holds the latest traces in memory. One thread may `add` while another asks what has `ended`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traces: OrderedDict[str, _Trace] = OrderedDict()
        self._undecided: set[str] = set()
        self._size = 0.0
        self._has_real_turns = False

    def add(self, records: list[Record], size: int, now: float) -> None:
        share = size / len(records)
        with self._lock:
            for record in records:
                trace_id = hex_id(record.trace_id, 32)
                trace = self._traces.get(trace_id) or self._traces.setdefault(trace_id, _Trace())
                self._traces.move_to_end(trace_id)
                self._undecided.add(trace_id)
                trace.records.append(record)
                trace.size += share
                trace.changed = now
                if trace.unbuilt_since is None:
                    trace.unbuilt_since = now
            self._size += size
            while self._size > MAX_HELD_BYTES and self._traces:
                trace_id, trace = self._traces.popitem(last=False)
                self._undecided.discard(trace_id)
                self._size -= trace.size

    def ended(self, now: float) -> list[Turn]:
        """The turns that have ended since the last call, in order of start. At infinity, all that are left."""
        with self._lock:
            ended = [turn for trace_id in list(self._undecided) for turn in self._decide(trace_id, now)]
            self._has_real_turns |= any(not turn.stray for turn in ended)
            ended = [turn for turn in ended if not (turn.stray and self._has_real_turns)]
            if ended:
                ids = {turn.trace_id for turn in ended}
                held = (turn for trace in self._traces.values() for turn in trace.turns)
                connect({*ended, *(turn for turn in held if turn.invoker_ids and turn.invoker_ids[0] in ids)})
        return sorted(ended, key=lambda turn: turn.root.start)

    def _decide(self, trace_id: str, now: float) -> list[Turn]:
        trace = self._traces[trace_id]
        if trace.unbuilt_since is not None:
            if now - trace.unbuilt_since < SETTLE_SECONDS:
                return []
            trace.turns, trace.unbuilt_since = build_trace(trace.records).turns, None
        new = [turn for turn in trace.turns if trace.given.get(turn.root.span_id) != turn.root.end]
        is_quiet = now - trace.changed >= QUIET_SECONDS
        ended = [turn for turn in new if _is_surely_whole(turn) or (is_quiet and _may_be_whole(turn))]
        trace.given.update((turn.root.span_id, turn.root.end) for turn in ended)
        if is_quiet or len(ended) == len(new):
            self._undecided.remove(trace_id)
        return ended


def _is_surely_whole(turn: Turn) -> bool:
    """An agent whose ancestors have not all arrived may turn out to be a subagent, unless it says what it is."""
    top = root = turn.root
    while top.parent:
        top = top.parent
    says_so = root.attributes.get("turntrace.type", root.record.name.rpartition(".")[2]) == "interaction"
    return not turn.stray and (says_so or not top.parent_id)


def _may_be_whole(turn: Turn) -> bool:
    return turn.is_whole or not turn.root.parent_id

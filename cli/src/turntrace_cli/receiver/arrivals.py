"""Tells when a turn has ended, from spans and log records that arrive in any order."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from turntrace_analysis import InputError, Turn, build_turns, connect, group_key
from turntrace_export.otlp import LogRecord, Record

from turntrace_cli.receiver.senders import service_of

SETTLE_SECONDS = 0.3  # batches that were sent together can overtake each other
LOGS_SECONDS = 6  # log records travel apart from spans, and the SDKs hold them for up to 5 seconds
QUIET_SECONDS = 10  # twice the SDKs' batch delay
PATIENCE_SECONDS = 60  # a server can put all that it ever does in one trace, which is then never quiet
MAX_HELD_BYTES = 64 * 2**20


@dataclass
class _Group:
    """The records that are read together: one trace's, or one session's where a turn is spread over many traces."""

    spans: list[Record] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)
    size: float = 0
    changed: float = 0
    logs_arrived: float = -math.inf
    unbuilt_since: float | None = None
    turns: list[Turn] = field(default_factory=list)
    # These two go by `_version`.
    first_seen: dict[tuple[str, int], float] = field(default_factory=dict)
    given: set[tuple[str, int]] = field(default_factory=set)


class Arrivals:
    """Holds the latest records in memory. One thread may `add` while another asks what has `ended`."""

    def __init__(self, warn: Callable[[str], None] = lambda _message: None) -> None:
        self._warn = warn
        self._lock = threading.Lock()
        self._groups: OrderedDict[str, _Group] = OrderedDict()
        self._undecided: set[str] = set()
        self._size = 0.0
        self._services_that_log: set[str] = set()
        self._has_real_turns = False

    def add(self, spans: Sequence[Record], logs: Sequence[LogRecord], size: int, now: float) -> None:
        share = size / max(len(spans) + len(logs), 1)
        with self._lock:
            for span in spans:
                self._grow(group_key(span), share, now).spans.append(span)
            for log in logs:
                self._services_that_log.add(service_of(log))
                if key := group_key(log):
                    group = self._grow(key, share, now)
                    group.logs.append(log)
                    group.logs_arrived = now
            while self._size > MAX_HELD_BYTES and self._groups:
                key, group = self._groups.popitem(last=False)
                self._undecided.discard(key)
                self._size -= group.size

    def ended(self, now: float) -> list[Turn]:
        """The turns that have ended since the last call, in order of start. At infinity, all that are left."""
        with self._lock:
            keys = list(self._groups if now == math.inf else self._undecided)
            ended = [turn for key in keys for turn in self._decide(key, now)]
            self._has_real_turns |= any(not turn.stray for turn in ended)
            ended = [turn for turn in ended if not (turn.stray and self._has_real_turns)]
            if ended:
                ids = {turn.trace_id for turn in ended}
                held = (turn for group in self._groups.values() for turn in group.turns)
                connect({*ended, *(turn for turn in held if turn.invoker_ids and turn.invoker_ids[0] in ids)})
        return sorted(ended, key=lambda turn: turn.root.start)

    def _grow(self, key: str, size: float, now: float) -> _Group:
        group = self._groups.get(key) or self._groups.setdefault(key, _Group())
        self._groups.move_to_end(key)
        self._undecided.add(key)
        group.changed = now
        group.size += size
        self._size += size
        if group.unbuilt_since is None:
            group.unbuilt_since = now
        return group

    def _decide(self, key: str, now: float) -> list[Turn]:
        group = self._groups[key]
        if group.unbuilt_since is not None:
            if now - group.unbuilt_since < SETTLE_SECONDS:
                return []
            group.unbuilt_since = None
            try:
                group.turns = build_turns(group.spans, group.logs)
            except InputError as error:  # a dialect's fault, which is no reason to print nobody else's turns
                self._warn(str(error))
            seen = group.first_seen
            group.first_seen = {each: seen.get(each, group.changed) for each in map(_version, group.turns)}
        new = [turn for turn in group.turns if _version(turn) not in group.given]
        ended = [turn for turn in new if self._has_ended(turn, group, now)]
        group.given.update(map(_version, ended))
        if len(ended) == len(new) or now - group.changed >= QUIET_SECONDS:
            self._undecided.discard(key)
        return ended

    def _has_ended(self, turn: Turn, group: _Group, now: float) -> bool:
        if turn.root.outcome == "lost":  # its end has not arrived, and may yet
            return now == math.inf
        seen = group.first_seen[_version(turn)]
        if _is_surely_whole(turn, group):
            awaits_logs = service_of(turn.root.record) in self._services_that_log and not _is_ours(turn)
            return not awaits_logs or group.logs_arrived > seen or now - seen >= LOGS_SECONDS
        has_waited = now - group.changed >= QUIET_SECONDS or now - seen >= PATIENCE_SECONDS
        return has_waited and not _is_surely_a_part(turn)


def _version(turn: Turn) -> tuple[str, int]:
    """A turn that was paused or swept, or only seemed to be over, is given again once it has gone on."""
    return turn.root.span_id, turn.root.end


def _is_ours(turn: Turn) -> bool:
    return "turntrace.type" in turn.root.attributes


def _is_surely_whole(turn: Turn, group: _Group) -> bool:
    """An agent whose ancestors have not all arrived may turn out to be a subagent, unless it says what it is."""
    top = root = turn.root
    if turn.stray or not any(span.span_id == root.span_id for span in reversed(group.spans)):  # a dialect made its root
        return False
    while top.parent:
        top = top.parent
    says_so = root.attributes.get("turntrace.type", root.record.name.rpartition(".")[2]) == "interaction"
    return says_so or not top.parent_id


def _is_surely_a_part(turn: Turn) -> bool:
    """Another library's span under an absent parent is not: a server's root span may never be sent."""
    return bool(turn.root.parent_id) and not turn.is_whole and (turn.root.type == "subagent" or turn.root.is_exact)

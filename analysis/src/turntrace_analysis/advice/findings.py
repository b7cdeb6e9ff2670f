"""Adds up what each change would save over many turns, and ranks the findings."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple
lazy import pickle

import msgspec

from turntrace_analysis.advice.advisor import Advisor, Change
from turntrace_analysis.advice.replay import Replay
from turntrace_analysis.extensions import load_extensions
from turntrace_analysis.measures import notebook, words
from turntrace_analysis.measures.as_dict import milliseconds
from turntrace_analysis.measures.causes import Without, checked, duration_of
from turntrace_analysis.spans import Span
from turntrace_analysis.turn import Turn

MIN_SHARE = 0.02
_MIN_SAVING_NS = 1_000_000  # in a turn; less is within the noise of the clocks


@functools.cache
def installed() -> dict[str, Advisor]:
    return {advisor.kind: advisor for advisor in load_extensions("turntrace.advisors", Advisor)}


class Finding(NamedTuple):
    kind: str
    name: str
    saves_ms: float | None
    saves_usd: float
    turns: int
    example: str
    """The trace id of the turn that would gain most."""
    message: str
    time_share: float
    cost_share: float

    @property
    def share(self) -> float:
        return max(self.time_share, self.cost_share)

    @property
    def saving(self) -> str:
        """Such as `2.1 s (14% of the time)`."""
        parts = []
        if self.saves_ms and self.time_share >= 0.005:
            parts.append(f"{words.duration(self.saves_ms * 1e6)} ({self.time_share:.0%} of the time)")
        if self.cost_share >= 0.005:
            parts.append(f"{words.dollars(self.saves_usd)} ({self.cost_share:.0%} of the cost)")
        return " and ".join(parts)


class _Saving(msgspec.Struct):
    nanos: int = 0
    usd: float = 0.0
    turns: int = 0
    best: tuple[int, float, str] = (0, 0.0, "")
    evidence: Counter[str] = msgspec.field(default_factory=Counter)

    def add(self, nanos: int, usd: float, turns: int, best: tuple[int, float, str]) -> None:
        self.nanos += nanos
        self.usd += usd
        self.turns += turns
        self.best = max(self.best, best)


class _Memory(msgspec.Struct, gc=False):
    """What an advisor remembered of a turn."""

    start: int
    trace_id: str
    value: bytes
    """Pickled, which takes half the memory of the objects."""
    gains: tuple[str, ...]
    """The names of the findings that count this turn already."""


class Gain(NamedTuple):
    """What a turn would save by a change between it and the turn before."""

    start: int
    trace_id: str
    key: tuple[str, str]
    """The finding's kind and name."""
    usd: float


class Advice:
    """What to fix first. Give it turns with `add`."""

    def __init__(self, without: Without = None) -> None:
        self.without = checked(without)
        self.turns = 0
        self.duration = 0
        self.cost_usd = 0.0
        self.savings: defaultdict[tuple[str, str], _Saving] = defaultdict(_Saving)
        self.memories: defaultdict[tuple[str, str], list[_Memory]] = defaultdict(list)
        """By kind and session."""
        self.broken: dict[str, str] = {}
        """The kinds whose advisors raised, with the error. They have no findings."""

    def add(self, turn: Turn) -> None:
        """A linked subagent or a stray can save money but no time, as nobody waited for it."""
        is_awaited = not turn.stray and not turn.invoker_ids
        self.cost_usd += turn.usage.cost_usd
        if is_awaited:
            self.turns += 1
            self.duration += duration_of(turn, self.without)
        replay, before = None, turn.root.duration
        left_out = {span: span.end for span in turn.spans if span.category == self.without} if self.without else {}
        gains = []
        for key, change in self._changes(turn).items():
            nanos = 0
            if is_awaited and (change.skip or change.together):
                if replay is None:
                    replay = Replay(turn.root)
                    before = replay.duration(left_out) if left_out else before
                nanos = max(0, before - replay.duration(change.skip | left_out, change.together))
            usd = change.saves_usd + _cost_of_skipped(turn, change.skip)
            saving = self.savings[key]
            if change.evidence:
                saving.evidence.update(change.evidence)
            if nanos >= _MIN_SAVING_NS or usd:
                saving.add(nanos, usd, 1, (nanos, usd, turn.trace_id))
                gains.append(key)
        if is_awaited and turn.session_id is not None:
            self._remember(turn, turn.session_id, gains)

    def _remember(self, turn: Turn, session: str, gains: list[tuple[str, str]]) -> None:
        for kind, advisor in installed().items():
            try:
                value = advisor.remember(turn) if advisor.remember else None
                pickled = None if value is None else pickle.dumps(value)
            except Exception as error:
                self.broken[kind] = repr(error)
                continue
            if pickled:
                names = tuple(name for its_kind, name in gains if its_kind == kind)
                self.memories[kind, session].append(_Memory(turn.root.start, turn.trace_id, pickled, names))

    def add_changes_between_turns(self) -> list[Gain]:
        """Call it once all turns are there, as they come in any order. Returns what each later turn would gain."""
        gains = []
        while self.memories:
            (kind, _), memories = self.memories.popitem()
            changes_between = installed()[kind].changes_between
            memories.sort(key=attrgetter("start", "trace_id"))
            try:
                remembered = ((memory, pickle.loads(memory.value)) for memory in memories)
                for (_, before), (later, after) in pairwise(remembered):
                    for change in changes_between(before, after) if changes_between else ():
                        saving, usd = self.savings[kind, change.name], change.saves_usd
                        saving.evidence.update(change.evidence)
                        if usd:
                            saving.add(0, usd, change.name not in later.gains, (0, usd, later.trace_id))
                            gains.append(Gain(later.start, later.trace_id, (kind, change.name), usd))
            except Exception as error:
                self.broken[kind] = repr(error)
        return gains

    def _changes(self, turn: Turn) -> dict[tuple[str, str], Change]:
        merged: dict[tuple[str, str], Change] = {}
        for kind, advisor in installed().items():
            try:
                for change in advisor.changes(turn):
                    if (whole := merged.get((kind, change.name))) is None:
                        whole = merged[kind, change.name] = Change(change.name)
                    whole.skip.update(change.skip)
                    whole.together += change.together
                    whole.saves_usd += change.saves_usd
                    whole.evidence += change.evidence
            except Exception as error:
                self.broken[kind] = repr(error)
        return merged

    def merge(self, other: Advice) -> None:
        self.turns += other.turns
        self.duration += other.duration
        self.cost_usd += other.cost_usd
        self.broken |= other.broken
        for key, memories in other.memories.items():
            self.memories[key] += memories
        for key, theirs in other.savings.items():
            saving = self.savings[key]
            saving.add(theirs.nanos, theirs.usd, theirs.turns, theirs.best)
            saving.evidence.update(theirs.evidence)

    @property
    def findings(self) -> list[Finding]:
        """Best first: by the share of the time or of the cost that each would save, whichever is larger."""
        self.add_changes_between_turns()
        found = (self._finding(kind, name, saving) for (kind, name), saving in self.savings.items())
        return sorted(filter(None, found), key=lambda finding: (-finding.share, finding.kind, finding.name))

    def _finding(self, kind: str, name: str, saving: _Saving) -> Finding | None:
        time_share = saving.nanos / self.duration if self.duration else 0.0
        cost_share = saving.usd / self.cost_usd if self.cost_usd else 0.0
        if kind in self.broken or max(time_share, cost_share) < MIN_SHARE:
            return None
        advisor = installed()[kind]
        evidence = Counter(dict(sorted(saving.evidence.items())))  # so that ties do not depend on the input's order
        name = name or ", ".join(word for word, _ in evidence.most_common(3))
        try:
            message = advisor.message(name, evidence)
        except Exception as error:
            self.broken[kind] = repr(error)
            return None
        if message is None:
            return None
        saves_ms = milliseconds(saving.nanos) if advisor.saves_time else None
        figures = saves_ms, round(saving.usd, 10), saving.turns, saving.best[2]
        return Finding(kind, name, *figures, message, round(time_share, 6), round(cost_share, 6))

    @property
    def summary(self) -> str:
        turns = words.count(self.turns, "turn")
        if not (findings := self.findings):
            return f"Nothing found in {turns} would save {MIN_SHARE:.0%} of the time or of the cost."
        best = findings[0]
        return f"Fix {best.kind.replace('_', ' ')} ({best.name[:60]}) first: over {turns}, that saves {best.saving}."

    def to_dict(self) -> dict[str, Any]:
        """What `turntrace advise --json` prints."""
        return {
            "summary": self.summary,
            "turns": self.turns,
            "duration_ms": milliseconds(self.duration),
            "cost_usd": round(self.cost_usd, 10),
            "findings": [finding._asdict() for finding in self.findings],
        }

    def __repr__(self) -> str:
        return f"<advice: {self.summary}>"

    def _repr_html_(self) -> str:
        rows = [(each.kind, each.saving, each.message, each.example) for each in self.findings]
        return notebook.answer(self.summary, notebook.table(("finding", "saves", "what to do", "example"), rows))


def _cost_of_skipped(turn: Turn, skip: dict[Span, int]) -> float:
    """Of the model calls in and beneath the spans that do not run."""
    dropped = {span for span, until in skip.items() if until >= span.end and (span.call or span.children)}
    if not dropped:
        return 0.0
    cost = 0.0
    for row in turn.rows:
        if row.span.parent in dropped:
            dropped.add(row.span)
        if row.usage and row.span in dropped:
            cost += row.usage.cost_usd
    return cost


def advise(turns: Iterable[Turn], *, without: Without = None) -> Advice:
    """What `turntrace advise` says about these turns."""
    advice = Advice(without)
    for turn in turns:
        advice.add(turn)
    return advice

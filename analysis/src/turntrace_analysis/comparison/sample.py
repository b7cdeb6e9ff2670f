"""One side of a comparison, gathered a turn at a time."""

from collections import defaultdict

import msgspec

from turntrace_analysis.comparison.figures import Figures
from turntrace_analysis.filters import values_of
from turntrace_analysis.measures.causes import Causes, Spent, Without, add_causes, checked
from turntrace_analysis.turn import Turn

DEFAULT_PAIRING = "test"
NO_PAIRING = "none"


class Stratum(msgspec.Struct):
    """The turns that have the same value for the key by which turns are paired."""

    turns: list[Figures] = msgspec.field(default_factory=list)
    causes: Causes = msgspec.field(default_factory=lambda: defaultdict(Spent))

    def merge(self, other: Stratum) -> None:
        self.turns += other.turns
        for cause, spent in other.causes.items():
            self.causes[cause].add(spent)


class Sample:
    def __init__(self, name: str, pair_by: str | None = None, without: Without = None) -> None:
        self.name = name
        self.pair_by = pair_by
        self.without = checked(without)
        self.strata: defaultdict[tuple[str, ...], Stratum] = defaultdict(Stratum)
        """By their values for the key. Turns without the key are under `()`."""
        self.linked: list[Figures] = []
        self.running = 0
        self.is_damaged = False
        """Whether a part of its input could not be read. Then no gate can pass."""

    def add(self, turn: Turn) -> None:
        if turn.invoker_ids:
            self.linked.append(Figures.of(turn, self.without))
        elif not turn.stray:
            self.add_as_turn(turn)

    def add_as_turn(self, turn: Turn) -> None:
        """Even if it is a linked subagent or a stray."""
        if turn.root.outcome == "running":
            self.running += 1
        else:
            stratum = self.strata[self._values(turn)]
            stratum.turns.append(Figures.of(turn, self.without))
            add_causes(turn, self.without, stratum.causes)

    def _values(self, turn: Turn) -> tuple[str, ...]:
        if self.pair_by is not None:
            return tuple(sorted(values_of(turn, self.pair_by)))
        return (turn.labels[DEFAULT_PAIRING],) if DEFAULT_PAIRING in turn.labels else ()

    def merge(self, other: Sample) -> None:
        self.linked += other.linked
        self.running += other.running
        for values, stratum in other.strata.items():
            self.strata[values].merge(stratum)

    @property
    def turns(self) -> list[Figures]:
        return [turn for stratum in self.strata.values() for turn in stratum.turns]

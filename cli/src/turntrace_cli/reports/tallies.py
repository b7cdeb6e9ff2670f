"""What each turn adds to `stats` and `advise`, so that the page can add up whichever turns pass its filter."""

from typing import Any

import msgspec
from turntrace_analysis import Advice, Finding, Totals, Turn, Without, milliseconds
from turntrace_analysis.advice.findings import MIN_SHARE
from turntrace_analysis.failure_groups import origins
from turntrace_analysis.groups import Group, ModelGroup
from turntrace_analysis.measures.causes import Cause
from turntrace_analysis.totals import TABLES

from turntrace_cli.reports.tables import Table, limited
from turntrace_cli.reports.turn_data import TurnData, times
from turntrace_cli.views.terminal import safe

type _Saving = tuple[float, float]  # milliseconds and dollars


class Tallies:
    def __init__(self, without: Without) -> None:
        self._without = without
        self._advice = Advice(without)
        self._changes: Table[tuple[str, str]] = Table()
        self._causes: Table[tuple[str, ...]] = Table()
        self._savings_by_turn: dict[tuple[int, str], dict[int, _Saving]] = {}

    def of(self, turn: Turn, data: TurnData) -> dict[str, Any]:
        """A `Tally` of page/data.js."""
        totals = Totals(without=self._without)
        totals.add(turn)
        return {
            "turn": _group(totals.turns),
            "time": times({name: nanos for name, nanos in totals.turns.time_in_order.items() if name != self._without}),
            "groups": [
                (table, safe(name), _group(group)) for table in TABLES for name, group in getattr(totals, table).items()
            ],
            "failures": [
                (self._causes.place(key), data.places[span], limited(error)) for span, key, error in origins(turn)
            ],
            "savings": self._savings(turn),
        }

    def _savings(self, turn: Turn) -> dict[int, _Saving]:
        advice = Advice(self._without)
        advice.add(turn)
        self._advice.merge(advice)
        savings = self._savings_by_turn[turn.root.start, turn.trace_id] = {
            self._changes.place(key): (milliseconds(saving.nanos), saving.usd)
            for key, saving in advice.savings.items()
            if saving.turns
        }
        return savings

    def finish(self) -> dict[str, Any]:
        """Adds to the tallies what lies between two turns, and returns what they refer to by number."""
        for gain in self._advice.add_changes_between_turns():
            savings, finding = self._savings_by_turn[gain.start, gain.trace_id], self._changes.place(gain.key)
            ms, usd = savings.get(finding, (0, 0))
            savings[finding] = ms, usd + gain.usd
        findings = map(self._finding, self._changes.values())
        return {
            "findings": [each and (safe(each.kind), safe(each.name), safe(each.message)) for each in findings],
            "minShare": MIN_SHARE,
            "causes": [_where(*key[:2]) for key in self._causes.values()],
        }

    def _finding(self, key: tuple[str, str]) -> Finding | None:
        """A saving that is too small for the whole report can be large under a filter, so it is held against itself."""
        saving, alone = self._advice.savings[key], Advice(self._without)
        alone.savings[key], alone.broken = saving, self._advice.broken
        alone.duration, alone.cost_usd = saving.nanos, saving.usd
        return next(iter(alone.findings), None)


def _where(span_type: str, name: str) -> str:
    return "turn" if span_type == "interaction" else safe(str(Cause(span_type, name)))


def _group(group: Group) -> dict[str, Any]:
    sums: dict[str, float] = {"errors": group.errors, **msgspec.structs.asdict(group.usage)}
    figures: dict[str, Any] = {"durations": list(map(milliseconds, group.durations))}
    if isinstance(group, ModelGroup):
        sums |= {"generated": group.generated, "generating_ms": milliseconds(group.generating)}
        figures["firstTokens"] = list(map(milliseconds, group.first_tokens))
    return figures | {"sums": {name: amount for name, amount in sums.items() if amount}}

"""Limits that turns must keep to. A budget that cannot be judged does not pass."""

import math
import re
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from turntrace_analysis.comparison.figures import Figures
from turntrace_analysis.comparison.metrics import amount
from turntrace_analysis.errors import InputError
from turntrace_analysis.groups import percentiles
from turntrace_analysis.measures import words
from turntrace_analysis.suggestions import did_you_mean

_PERCENTILES = {"p50": 50, "p95": 95}
_MILLISECONDS = {"ms": 1.0, "s": 1000.0, "m": 60_000.0, "h": 3_600_000.0}
_EXAMPLES = {
    "p50": "3s",
    "p95": "800ms",
    "cost_usd": "0.05",
    "input_tokens": "20000",
    "model_calls": "8",
    "tool_calls": "8",
    "error_rate": "2%",
}
_ROUNDING = 1 + 1e-12


class Budget(NamedTuple):
    name: str
    limit: float
    """Milliseconds for a percentile, and a share for the error rate."""

    @classmethod
    def parse(cls, text: str) -> Budget:
        name, _, limit = (part.strip() for part in text.partition("="))
        if name not in _EXAMPLES:
            raise InputError(f"{name!r} is not a budget. {did_you_mean(name, _EXAMPLES, 'budgets')}")
        limit = limit.removeprefix("$") if name == "cost_usd" else limit
        parts = re.fullmatch(r"((?:\d[\d_]{0,17}(?:\.\d*)?|\.\d+)(?:e-?\d\d?)?) ?([a-zA-Z%]*)", limit)
        if not parts:
            raise InputError(f"The limit in {text!r} cannot be used. Write it as in {name}={_EXAMPLES[name]}.")
        number, unit = float(parts[1].replace("_", "")), parts[2]
        if name in _PERCENTILES:
            if unit in _MILLISECONDS:
                return cls(name, number * _MILLISECONDS[unit])
            meant = f"{parts[1]}{_unit_that_was_meant(unit)}"
            raise InputError(f"The limit in {text!r} needs one of the units ms, s, m and h. Did you mean {meant}?")
        if name == "error_rate":
            rate = number / 100 if unit == "%" else number
            if unit in ("", "%") and rate <= 1:
                return cls(name, rate)
            meant = f"Did you mean {parts[1]}%?" if number <= 100 else "Write it as in 2%."
            raise InputError(f"The limit in {text!r} must be a share of up to 1, or a percentage. {meant}")
        if unit:
            plain = number * {"k": 1e3, "M": 1e6}.get(unit, 1)
            raise InputError(f"The limit in {text!r} takes no unit. Did you mean {name}={plain:.12g}?")
        return cls(name, number)

    @property
    def metric(self) -> str:
        return "duration_ms" if self.name in _PERCENTILES else self.name

    def judge(self, turns: Sequence[Figures], damage: str = "") -> Judgement:
        """`damage` says what part of the input could not be read. Any turn may have been in that."""
        if not turns:
            return Judgement(self, "unknown", None, [])
        value_of = attrgetter(self.metric)
        if self.name == "error_rate":
            over = [turn for turn in turns if turn.error_rate]
            doubtful = [turn for turn in turns if turn.is_running]
            least, most = len(over) / len(turns), (len(over) + len(doubtful)) / len(turns)
        else:
            over = [turn for turn in turns if value_of(turn) > self.limit * _ROUNDING]
            doubtful = [turn for turn in turns if self.metric in turn.incomplete]
            # An incomplete figure is at least what was seen, and may be anything above that.
            percent = _PERCENTILES.get(self.name, 100)
            highest = (math.inf if self.metric in turn.incomplete else value_of(turn) for turn in turns)
            [least], [most] = percentiles(map(value_of, turns), percent), percentiles(highest, percent)
        if least > self.limit * _ROUNDING:
            return Judgement(self, "over", least, sorted(over, key=lambda turn: (-value_of(turn), turn.order)))
        if most > self.limit * _ROUNDING:
            return Judgement(self, "unknown", None, sorted(doubtful, key=attrgetter("order")))
        if damage:
            return Judgement(self, "unknown", None, [], damage)
        return Judgement(self, "within", least, [])


def _unit_that_was_meant(unit: str) -> str:
    unit = unit.lower()
    if unit.startswith(("ms", "mil")):
        return "ms"
    return unit[:1] if unit[:1] in _MILLISECONDS else "s"


class Judgement(NamedTuple):
    budget: Budget
    verdict: str
    """`within`, `over` or `unknown`."""
    value: float | None
    """The percentile, the rate, or the highest of any turn."""
    turns: list[Figures]
    """Those that broke it, worst first; or those that keep it from being judged."""
    damage: str = ""

    @property
    def message(self) -> str:
        name, metric = self.budget.name, self.budget.metric
        turns = words.count(len(self.turns), "turn")
        if self.damage:
            return f"{name} cannot be judged: a part of the input is damaged ({self.damage})"
        if self.verdict == "unknown":
            cause = f"it is unknown or incomplete in {turns}" if self.turns else "there is no turn"
            return f"{name} cannot be judged: {cause}"
        value, limit = amount(metric, self.value), amount(metric, self.budget.limit)
        if self.verdict == "over" and value == limit:
            value = f"a little more than {value}"
        is_for_each_turn = metric not in ("duration_ms", "error_rate")
        if is_for_each_turn and self.verdict == "over":
            return f"{name} is over its budget of {limit} in {turns}, and reaches {value}"
        return f"{name} is {'at most ' if is_for_each_turn else ''}{value}, {self.verdict} its budget of {limit}"

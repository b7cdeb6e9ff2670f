"""A metric on two sides: its verdict, its words, and the limit at which it fails a build."""

import math
import re
from typing import NamedTuple

from turntrace_analysis.comparison.figures import METRICS
from turntrace_analysis.comparison.intervals import Interval
from turntrace_analysis.errors import InputError
from turntrace_analysis.measures import words
from turntrace_analysis.suggestions import did_you_mean

_ROUNDING = 1e-9  # sums of the same numbers in another order can differ by this share


class Metric(NamedTuple):
    name: str
    before: float | None
    """The mean for a turn, or None if nothing is known."""
    after: float | None
    interval: Interval | None
    """95%, of `after - before`. It is None if there are too few turns, or if the metric is incomplete."""
    incomplete: bool
    is_damaged: bool = False
    """Whether a part of the input could not be read."""

    @property
    def change(self) -> float:
        return (self.after or 0) - (self.before or 0)

    @property
    def relative_change(self) -> float:
        if self.before:
            return self.change / self.before
        return math.inf if self.change else 0.0

    @property
    def verdict(self) -> str:
        if self.interval is None or abs(self.relative_change) < _ROUNDING:
            return "unclear"
        low, high = self.interval
        return "worse" if low > 0 else "better" if high < 0 else "unclear"

    def breach(self, limit: float) -> str | None:
        """Why it fails a gate that allows it to grow by this share, if it does."""
        if self.incomplete:
            return f"{self.name} cannot be judged: it is unknown or incomplete in some turns."
        if self.is_damaged:
            return f"{self.name} cannot be judged: a part of the input is damaged, and was skipped."
        if self.relative_change <= limit + _ROUNDING or (self.interval is not None and self.verdict != "worse"):
            return None
        growth = f"by {self.relative_change:.1%}" if self.before else f"from 0 to {amount(self.name, self.after)}"
        basis = "" if self.interval else " With so few turns, the plain change decides."
        return f"{self.name} rose {growth}, and the limit is {limit * 100:g}%.{basis}"


def amount(metric: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if metric == "duration_ms":
        return f"{value / 1000:.2f} s" if 999.5 <= value < 9995 else words.duration(value * 1e6)
    if metric == "cost_usd":
        return words.dollars(value)
    if metric == "error_rate":
        return f"{value:.1%}".replace(".0%", "%")
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):g}"


def signed(metric: str, change: float) -> str:
    text = amount(metric, abs(change))
    if text.startswith("<") or text == amount(metric, 0):
        return text
    return ("-" if change < 0 else "+") + text


def parse_gate(text: str) -> tuple[str, float]:
    """From `METRIC=10%`, the metric and the share by which it may grow."""
    name, _, limit = (part.strip() for part in text.partition("="))
    if name not in METRICS:
        hint = did_you_mean(
            {"p50": "duration", "p95": "duration", "time": "duration"}.get(name, name), METRICS, "metrics"
        )
        raise InputError(f"{name!r} is not a metric. {hint}")
    number = re.fullmatch(r"\+?(\d{1,9}(?:\.\d*)?|\.\d+) ?(%?)", limit)
    if not number or not (number[2] or float(number[1]) == 0):
        meant = f"Did you mean {name}={number[1]}%?" if number else f"Write it as in {name}=10%."
        raise InputError(f"The limit in {text!r} must be a percentage. {meant}")
    return name, float(number[1]) / 100

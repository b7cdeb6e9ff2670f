"""What changed between two sets of turns, whether that is more than noise, and why."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from statistics import fmean
from typing import Any

from turntrace_analysis.comparison import intervals
from turntrace_analysis.comparison.cause_changes import CauseChange
from turntrace_analysis.comparison.figures import METRICS, Figures, add_linked
from turntrace_analysis.comparison.metrics import Metric, amount, signed
from turntrace_analysis.comparison.sample import DEFAULT_PAIRING, NO_PAIRING, Sample, Stratum
from turntrace_analysis.errors import InputError
from turntrace_analysis.measures import notebook
from turntrace_analysis.measures.causes import Causes, Spent, Without
from turntrace_analysis.turn import Turn


class Side:
    """The turns of a sample that are compared. Each stratum has a weight, so that both sides have the same mix."""

    def __init__(self, sample: Sample, strata: Sequence[Stratum], weights: Sequence[float]) -> None:
        self.name = sample.name
        self.strata = strata
        self.turns = [turn for stratum in strata for turn in stratum.turns]
        self.unpaired = len(sample.turns) - len(self.turns)
        self.running = sample.running
        total = math.fsum(weights)
        self._shares = [weight / total / len(each.turns) for each, weight in zip(strata, weights, strict=True)]
        self.incomplete = {metric for turn in self.turns for metric in turn.incomplete}

    @property
    def durations_ms(self) -> list[float]:
        return [turn.duration_ms for turn in self.turns]

    @property
    def typical(self) -> tuple[str, str]:
        """The trace id and the root's span id of the turn with the median duration."""
        median = sorted(self.turns, key=attrgetter("duration_ms"))[(len(self.turns) - 1) // 2]
        return median.trace_id, median.span_id

    def values(self, metric: str) -> list[float]:
        return list(map(attrgetter(metric), self.turns))

    def mean(self, metric: str) -> float | None:
        sums = (math.fsum(map(attrgetter(metric), stratum.turns)) for stratum in self.strata)
        mean = math.fsum(total * share for total, share in zip(sums, self._shares, strict=True))
        return None if not mean and metric in self.incomplete else mean

    def causes(self) -> Causes:
        """In a mean turn."""
        means: Causes = defaultdict(Spent)
        for stratum, share in zip(self.strata, self._shares, strict=True):
            for cause, spent in stratum.causes.items():
                means[cause].add(spent, share)
        return means

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "turns": len(self.turns), "unpaired": self.unpaired, "running": self.running}


class Diff:
    """It takes the samples over. It raises `InputError` if a side is empty, or if no turn has a partner."""

    def __init__(self, before: Sample, after: Sample) -> None:
        for sample in before, after:
            if not sample.strata:
                raise InputError(f"Nothing to compare: {sample.name} has no turn that has ended.")
            add_linked(sample.turns, sample.linked)
        self._is_damaged = before.is_damaged or after.is_damaged
        self.paired_by = _pairing_key(before, after)
        if self.paired_by is None:
            self.before, self.after = (Side(each, [_pooled(each)], [1]) for each in (before, after))
        else:
            shared = sorted(values for values in before.strata if values and values in after.strata)
            if not shared:
                raise InputError(
                    f"Nothing to compare: no value of {self.paired_by} is on both sides. "
                    "To compare the turns without pairing them, use --pair-by none."
                )
            pairs = [min(len(before.strata[values].turns), len(after.strata[values].turns)) for values in shared]
            self.before, self.after = (
                Side(each, [_in_order(each.strata[values]) for values in shared], pairs) for each in (before, after)
            )
        self.metrics = {name: self._metric(name) for name in METRICS}
        self.causes = self._causes()
        """By size. Their changes add up to the change in the mean duration."""

    def _metric(self, name: str) -> Metric:
        before, after = self.before.mean(name), self.after.mean(name)
        if before is None or after is None or name in self.before.incomplete | self.after.incomplete:
            return Metric(name, before, after, None, incomplete=True)
        if self.paired_by is None:
            n, m = len(self.before.turns), len(self.after.turns)
            interval = intervals.unpaired(self.before.values(name), self.after.values(name))
        else:
            differences = self._differences(name)
            n = m = len(differences)
            interval = intervals.paired(after - before, differences)
        if name == "error_rate":
            interval = intervals.of_rates(min(before, 1), n, min(after, 1), m)
        return Metric(name, before, after, interval, incomplete=False, is_damaged=self._is_damaged)

    def _differences(self, metric: str) -> list[float]:
        """Turns with the same value are paired in order of start. Where one side has more, several share a partner."""
        found: list[float] = []
        for old, new in zip(self.before.strata, self.after.strata, strict=True):
            pairs = min(len(old.turns), len(new.turns))
            means = _means_of_runs(old.turns, metric, pairs), _means_of_runs(new.turns, metric, pairs)
            found += (after - before for before, after in zip(*means, strict=True))
        return found

    def _causes(self) -> list[CauseChange]:
        before, after = self.before.causes(), self.after.causes()
        changes = (CauseChange(*cause, before[cause], after[cause]) for cause in before.keys() | after.keys())
        found = [cause for cause in changes if abs(cause.change_ms) >= 1e-6]
        return sorted(found, key=lambda cause: (-abs(cause.change_ms), cause.type, cause.name))

    @property
    def summary(self) -> str:
        """It holds a name as it is, so escape it."""
        return self.describe(str)

    def describe(self, quote: Callable[[str], str]) -> str:
        """The summary, with `quote` applied to any name in it."""
        cause = self._main_cause(quote)
        duration = self.metrics["duration_ms"]
        before, after = amount("duration_ms", duration.before), amount("duration_ms", duration.after)
        direction = "slower" if duration.change > 0 else "quicker"
        size = amount("duration_ms", abs(duration.change))
        if duration.before:
            size += f" ({abs(duration.relative_change):.0%})"
        if duration.incomplete:
            sentence = "Durations cannot be compared, as some turns were lost: --where outcome!=lost leaves them out."
        elif duration.verdict != "unclear":
            sentence = f"A turn is {size} {direction}{cause}."
        elif duration.interval or not self.causes:
            sentence = f"No clear change in duration: a turn took {before} before, and {after} after."
        elif len(self.before.turns) == len(self.after.turns) == 1:
            sentence = f"The second turn was {size} {direction}{cause}."
        else:
            sentence = f"A turn was {size} {direction}{cause}, but so few turns cannot rule out chance."
        for verdict in "worse", "better":
            if names := [each.name for each in self.metrics.values() if each.verdict == verdict and each != duration]:
                sentence += f" {verdict.capitalize()}: {', '.join(names)}."
        return sentence

    def _main_cause(self, quote: Callable[[str], str]) -> str:
        change = self.metrics["duration_ms"].change
        main = next((cause for cause in self.causes if cause.change_ms * change > 0), None)
        if main is None:
            return ""
        return f", above all from {quote(main.label[:70])} ({signed('duration_ms', main.change_ms)}, {main.reason})"

    def to_dict(self) -> dict[str, Any]:
        """What `turntrace diff --json` prints."""
        return {
            "summary": self.summary,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "paired_by": self.paired_by,
            "metrics": {name: _metric_as_dict(metric) for name, metric in self.metrics.items()},
            "causes": [cause.to_dict() for cause in self.causes],
        }

    def __repr__(self) -> str:
        return f"<diff: {self.summary}>"

    def _repr_html_(self) -> str:
        metrics = [
            (name, amount(name, each.before), amount(name, each.after), each.verdict)
            for name, each in self.metrics.items()
        ]
        causes = [(each.label, signed("duration_ms", each.change_ms), each.reason) for each in self.causes]
        return notebook.answer(
            self.summary,
            notebook.table(("mean for a turn", "before", "after", "verdict"), metrics),
            notebook.table(("cause", "change", "why"), causes),
        )


def _pairing_key(before: Sample, after: Sample) -> str | None:
    if before.pair_by is not None:
        return None if before.pair_by == NO_PAIRING else before.pair_by
    are_single = len(before.turns) == len(after.turns) == 1  # the user chose the pair
    return DEFAULT_PAIRING if any(before.strata) and any(after.strata) and not are_single else None


def _pooled(sample: Sample) -> Stratum:
    pooled = Stratum()
    for stratum in sample.strata.values():
        pooled.merge(stratum)
    return _in_order(pooled)


def _in_order(stratum: Stratum) -> Stratum:
    stratum.turns.sort(key=attrgetter("start", "trace_id", "span_id"))
    return stratum


def _means_of_runs(turns: list[Figures], metric: str, runs: int) -> list[float]:
    values = list(map(attrgetter(metric), turns))
    if len(values) == runs:
        return values
    edges = (len(values) * number // runs for number in range(runs + 1))
    return [fmean(values[start:end]) for start, end in pairwise(edges)]


def _metric_as_dict(metric: Metric) -> dict[str, Any]:
    return {
        "before": _rounded(metric.before),
        "after": _rounded(metric.after),
        "interval": metric.interval and [_rounded(edge) for edge in metric.interval],
        "verdict": metric.verdict,
        "incomplete": metric.incomplete,
    }


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 9)


def diff(before: Iterable[Turn], after: Iterable[Turn], *, pair_by: str | None = None, without: Without = None) -> Diff:
    """What `turntrace diff` says about these turns."""
    samples = Sample("before", pair_by, without), Sample("after", pair_by, without)
    for sample, turns in zip(samples, (before, after), strict=True):
        for turn in turns:
            sample.add(turn)
    return Diff(*samples)

"""95% confidence intervals for a difference between two means or two rates."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

MIN_TURNS = 4
"""On each side. Fewer say too little about their own spread."""

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
_T_FOR_FEW = {3: 3.182446, 4: 2.776445, 5: 2.570582}


def t_quantile(degrees: int) -> float:
    """Student's t at 97.5%, for 3 or more degrees of freedom. The series is 26.7.5 in Abramowitz and Stegun."""
    if degrees in _T_FOR_FEW:
        return _T_FOR_FEW[degrees]
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return math.fsum(term / degrees**power for power, term in enumerate(terms))


def unpaired(before: Sequence[float], after: Sequence[float]) -> Interval | None:
    """The wider of Welch's interval and Student's.

    Welch's alone is too narrow for a small, skewed sample beside a large one: the small one has seldom seen the tail.
    """
    n, m = len(before), len(after)
    if min(n, m) < MIN_TURNS:
        return None
    spread_before, spread_after = _variance(before), _variance(after)
    pooled = ((n - 1) * spread_before + (m - 1) * spread_after) / (n + m - 2)
    margin = t_quantile(n + m - 2) * math.sqrt(pooled * (1 / n + 1 / m))
    a, b = spread_before / n, spread_after / m
    if a + b:
        degrees = 1 / ((a / (a + b)) ** 2 / (n - 1) + (b / (a + b)) ** 2 / (m - 1))
        margin = max(margin, t_quantile(max(int(degrees + 1e-9), MIN_TURNS - 1)) * math.sqrt(a + b))
    change = fmean(after) - fmean(before)
    return change - margin, change + margin


def paired(change: float, differences: Sequence[float]) -> Interval | None:
    """The paired t interval."""
    if len(differences) < MIN_TURNS:
        return None
    margin = t_quantile(len(differences) - 1) * math.sqrt(_variance(differences) / len(differences))
    return change - margin, change + margin


def of_rates(before: float, n: int, after: float, m: int) -> Interval | None:
    """Newcombe's interval, which is sound even where a rate is zero."""
    if min(n, m) < MIN_TURNS:
        return None
    (low_before, high_before), (low_after, high_after) = _wilson(before, n), _wilson(after, m)
    return (
        after - before - math.hypot(after - low_after, high_before - before),
        after - before + math.hypot(high_after - after, before - low_before),
    )


def _wilson(rate: float, n: int) -> Interval:
    centre = rate + _Z**2 / (2 * n)
    margin = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    return (centre - margin) / (1 + _Z**2 / n), (centre + margin) / (1 + _Z**2 / n)


def _variance(values: Sequence[float]) -> float:
    """`statistics.variance` works in exact fractions, which takes seconds on a large sample."""
    mean = fmean(values)
    return math.fsum([(value - mean) ** 2 for value in values]) / (len(values) - 1)

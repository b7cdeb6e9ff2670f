"""Measures how often `diff` calls a change on skewed samples: `python -m benchmarks.false_alarms`.

Durations are log-normal. With no true change, every verdict but `unclear` is a false alarm. With one, the share of
`worse` is the power. The samples are seeded, so the table is the same on every machine.
"""

import argparse
import random
from statistics import fmean

from turntrace_analysis.comparison import intervals
from turntrace_analysis.comparison.metrics import Metric

SIZES = ((5, 5), (20, 20), (200, 200), (200, 5))
SLOWDOWNS = (1, 1.2, 1.5, 2)
WITHIN_A_TEST = 0.25


def verdict(chance: random.Random, sizes: tuple[int, int], spread: float, slowdown: float, paired: bool) -> str:
    """`spread` is the standard deviation of the logarithm. Paired turns share it, and add some noise of their own."""
    if paired:
        tests = [chance.lognormvariate(0, spread) for _ in range(sizes[0])]
        before, after = ([test * chance.lognormvariate(0, WITHIN_A_TEST) for test in tests] for _ in sizes)
    else:
        before, after = ([chance.lognormvariate(0, spread) for _ in range(size)] for size in sizes)
    after = [duration * slowdown for duration in after]
    if paired:
        differences = [new - old for old, new in zip(before, after, strict=True)]
        interval = intervals.paired(fmean(differences), differences)
    else:
        interval = intervals.unpaired(before, after)
    return Metric("duration_ms", fmean(before), fmean(after), interval, incomplete=False).verdict


def share_called(trials: int, sizes: tuple[int, int], spread: float, slowdown: float, paired: bool = False) -> float:
    chance = random.Random(1)
    verdicts = [verdict(chance, sizes, spread, slowdown, paired) for _ in range(trials)]
    return (trials - verdicts.count("unclear") if slowdown == 1 else verdicts.count("worse")) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    print("| Skew | Turns | False alarms | Finds +20% | Finds +50% | Finds +100% |\n|---|---|--:|--:|--:|--:|")
    for name, spread, paired in ("Moderate", 0.5, False), ("Heavy", 1, False), ("Heavy, paired", 1, True):
        for sizes in SIZES[:3] if paired else SIZES:
            alarms, *powers = (share_called(trials, sizes, spread, slowdown, paired) for slowdown in SLOWDOWNS)
            cells = name, "{} and {}".format(*sizes), f"{alarms:.1%}", *(f"{power:.0%}" for power in powers)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

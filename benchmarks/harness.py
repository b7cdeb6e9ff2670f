"""Measures contenders side by side: each in a process of its own, in interleaved rounds, as median ratios of CPU time.

A contender is a function that sets itself up and returns a `Work`. It runs in an empty folder.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 15))


class Work(NamedTuple):
    step: Callable[[], object]
    units: int  # the spans, or chunks, in one step
    flush: Callable[[], object] = lambda: None
    arrived: Callable[[], int] | None = None  # counts the units that have reached their destination


class Contender(NamedTuple):
    function: str  # module:function
    arguments: tuple = ()
    python: str = sys.executable
    env: tuple[tuple[str, str], ...] = ()


class Result(NamedTuple):
    costs: list[float]  # microseconds a unit, in each round
    made: int
    arrived: int | None

    @property
    def cost(self):
        return statistics.median(self.costs)

    def over(self, other):
        return statistics.median(ours / theirs for ours, theirs in zip(self.costs, other.costs, strict=True))


def clean_environment():
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "TURNTRACE_"))}
    return kept | {"PYTHONPATH": str(ROOT)}


def compare(contenders, units=6000, rounds=ROUNDS):
    """Give each named contender about `units` of work a round, after one round to warm up."""
    with ExitStack() as stack:
        workers = {}
        for name, contender in contenders.items():
            worker = subprocess.Popen(
                [contender.python, "-m", "benchmarks.harness", contender.function, json.dumps(contender.arguments)],
                cwd=stack.enter_context(tempfile.TemporaryDirectory()),
                env=clean_environment() | dict(contender.env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            workers[name] = stack.enter_context(worker)

        def ask(name, amount):
            print(amount, file=workers[name].stdin, flush=True)
            if not (answer := workers[name].stdout.readline()):
                raise SystemExit(f"{name} stopped")
            return json.loads(answer)

        measured = [{name: ask(name, units) for name in workers} for _ in range(rounds + 1)][1:]
        results = {name: Result([costs[name] for costs in measured], *ask(name, 0)) for name in workers}
    for name, result in results.items():
        if result.arrived not in (None, result.made):
            print(f"  ! {name}: {result.arrived:,} of {result.made:,} arrived")
    return results


def report(measure, ratio, target=None, detail=""):
    verdict = "" if target is None else f"≤ {target:<5} {'met' if ratio <= target else 'MISSED'}"
    print(f"{measure:<52} {ratio:>5.2f}  {verdict:<14} {detail}".rstrip(), flush=True)


def report_pair(measure, ours, theirs, target=None):
    report(measure, ours.over(theirs), target, f"{ours.cost:.3g} against {theirs.cost:.3g} µs")


def serve(function, arguments):
    answers, sys.stdout = sys.stdout, sys.stderr  # whatever a contender prints stays out of the answers
    module, name = function.split(":")
    work, made = getattr(importlib.import_module(module), name)(*arguments), 0
    while units := int(sys.stdin.readline() or 0):
        steps = max(units // work.units, 1)
        began = time.process_time()
        for _ in range(steps):
            work.step()
        work.flush()
        print((time.process_time() - began) * 1e6 / (steps * work.units), file=answers, flush=True)
        made += steps * work.units
    print(json.dumps([made, work.arrived and work.arrived()]), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], json.loads(sys.argv[2]))

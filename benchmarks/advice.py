"""Checks the predictions of `advise` by experiment: `python -m benchmarks.advice`.

It runs an agent that has all six faults and takes the findings. Then it applies each fix alone, runs the agent again,
and measures the saving with `diff`. It exits with 1 if a prediction is more than 10% off.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, clean_environment

TOLERANCE = 0.1


def record(folder: Path, turns: int, *options: str) -> Path:
    agent = [sys.executable, ROOT / "examples" / "wasteful_agent.py", "--turns", str(turns), *options]
    subprocess.run(agent, env=clean_environment() | {"TURNTRACE_RECORD_DIR": str(folder)}, check=True)
    return folder


def ask(*arguments: object) -> dict:
    command = [sys.executable, "-m", "turntrace_cli", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, env=clean_environment(), stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20)
    turns = parser.parse_args().turns
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        before = record(Path(scratch, "before"), turns)
        print("| Finding | Predicted, for a turn | Measured | Off by |\n|---|--:|--:|--:|")
        for finding in ask("advise", before)["findings"]:
            after = record(Path(scratch, finding["kind"]), turns, "--fix", finding["kind"])
            if finding["saves_ms"] is None:
                metric, predicted, form = "cost_usd", finding["saves_usd"] / turns, "${:.4f}"
            else:
                metric, predicted, form = "duration_ms", finding["saves_ms"] / turns, "{:.0f} ms"
            means = ask("diff", before, after)["metrics"][metric]
            measured = means["before"] - means["after"]
            errors.append(abs(predicted / measured - 1))
            cells = f"`{finding['kind']}`", form.format(predicted), form.format(measured), f"{errors[-1]:.1%}"
            print(f"| {' | '.join(cells)} |", flush=True)
    if len(errors) != 6 or max(errors) > TOLERANCE:
        sys.exit(f"Expected six findings, each within {TOLERANCE:.0%}.")


if __name__ == "__main__":
    main()

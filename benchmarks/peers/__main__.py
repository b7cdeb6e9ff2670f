"""turntrace beside its peers: CPU per span delivered over OTLP, and CPU to import and set up.

Everyone sends traces alone, as uncompressed protobuf over HTTP, with content off and default batching. Each library's
module says how it is used. What is left unequal:
- The peers are handed finished attributes. turntrace works out its own, with the cost and the usage totals.
- The peers add attributes of their own (the count is printed), and name spans and set a status as they see fit.
- Traceloop holds the SDK at 1.45.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.by_hand import SPANS
from benchmarks.harness import ROUNDS, Contender, Result, clean_environment, compare, report, report_pair

from . import environments, sink, turns

PARTS = {"spans", "start"}
ROUND_SPANS = 1536  # three full batches, and within the SDK's default queue
START_ROUNDS = min(ROUNDS, 7)
# Each library's title, and the most that a span of ours may cost against one of its own.
PEERS = {
    "util_genai": ("opentelemetry-util-genai", 0.5),
    "traceloop": ("Traceloop", 0.5),
    "openinference": ("OpenInference", 0.5),
    "langfuse": ("Langfuse", 0.5),
    "mlflow": ("MLflow", 0.5),
    "logfire": ("Logfire", 0.5),
}
OTHERS = {"sdk": ("the SDK by hand", None), **PEERS}


class Entrant(NamedTuple):
    python: str
    arguments: tuple[str, ...]  # the module; to write turns, also the file that holds them, or ""
    url: str
    has_all_signals: bool = False

    @property
    def variables(self):
        shared = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url} if self.has_all_signals else {}
        return environments.variables(self.url) | shared


def measure_spans(entrants, tallies):
    contenders = {
        name: Contender(
            "benchmarks.peers.worker:deliver", (*each.arguments, each.url), each.python, tuple(each.variables.items())
        )
        for name, each in entrants.items()
    }
    results = compare(contenders, ROUND_SPANS)
    print(f"\n{'Delivered over OTLP':<26} {'µs a span':>9} {'made':>8} {'arrived':>8} {'attributes a span':>18}")
    for name, result in results.items():
        attributes = tallies[name]["attributes"] / (tallies[name]["spans"] or 1)
        print(f"{name:<26} {result.cost:>9.0f} {result.made:>8,} {result.arrived:>8,} {attributes:>18.1f}")
    for name, result in results.items():
        if not result.made == result.arrived == tallies[name]["roots"] * SPANS:
            raise SystemExit(f"{name} did not deliver each turn as one whole tree, so its time cannot be compared")
    print()
    for name, (title, target) in OTHERS.items():
        report_pair(f"Per span, against {title}", results["turntrace"], results[name], target)
    report_pair("With metrics and logs, against the same by hand", results["all_signals"], results["sdk_signals"], 0.6)


def start(entrant):
    with tempfile.TemporaryDirectory() as folder:
        command = [entrant.python, "-m", "benchmarks.peers.worker", *entrant.arguments]
        env = clean_environment() | entrant.variables
        output = subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE).stdout
    return [float(word) for word in output.split()[-2:]]


def measure_starts(entrants):
    entrants = entrants | {
        "our_import": entrants["turntrace"]._replace(arguments=("turntrace",)),
        "sdk_import": entrants["sdk"]._replace(arguments=("opentelemetry.sdk.trace",)),
    }
    # The first round writes the bytecode.
    rounds = [{name: start(each) for name, each in entrants.items()} for _ in range(START_ROUNDS + 1)][1:]

    def show(measure, ours, theirs, target=None, stage=0):
        ours, theirs = (Result([times[name][stage] for times in rounds], 0, None) for name in (ours, theirs))
        report(measure, ours.over(theirs), target, f"{ours.cost:.0f} against {theirs.cost:.0f} ms")

    print()
    for name, (title, _) in OTHERS.items():
        show(f"Import and set-up, against {title}", "turntrace", name, 1.0 if name in PEERS else None)
    show("With metrics and logs, against the same by hand", "all_signals", "sdk_signals")
    show("Import alone, against the SDK's trace package", "our_import", "sdk_import", 1.0)
    print()
    # Work that a library puts off until its first span shows here.
    for name, (title, _) in OTHERS.items():
        show(f"To the first turn, against {title}", "turntrace", name, stage=1)


def main(parts):
    if not parts <= PARTS:
        raise SystemExit("usage: python -m benchmarks.peers [spans] [start]")
    environments.forget_accounts()
    print(f"Python {platform.python_version()}; CPU time over all threads; a ratio is turntrace's over the other's")
    with tempfile.TemporaryDirectory() as folder, sink.listening() as (url, tallies):
        turns.save(turns_file := Path(folder, "turns.pickle"))
        entrants = {}
        for name in environments.PINS:
            python = environments.prepare(name)
            print(f"  {name:<14} {environments.versions(name, python)}", flush=True)
            arguments = f"benchmarks.peers.libraries.with_{name}", str(turns_file) if name in PEERS else ""
            entrants[name] = Entrant(python, arguments, f"{url}/{name}")
        entrants["all_signals"] = entrants["turntrace"]._replace(url=f"{url}/all_signals", has_all_signals=True)
        entrants["sdk_signals"] = Entrant(
            entrants["sdk"].python, ("benchmarks.peers.libraries.with_sdk_signals", ""), f"{url}/sdk_signals", True
        )
        if "spans" in parts:
            measure_spans(entrants, tallies)
        if "start" in parts:
            measure_starts(entrants)


if __name__ == "__main__":
    main(set(sys.argv[1:]) or PARTS)

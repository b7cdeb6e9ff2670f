"""Times `stats` and `show` on folders that the real recorder wrote: `python -m benchmarks.reading`.

Every figure is for a whole process, start-up included. The large folder takes about 2 GB and some minutes to record;
`--large 600000` is a quicker look.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import clean_environment, report

TURNTRACE = (sys.executable, "-m", "turntrace_cli")
JSON_LOADS = """
import json, pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.jsonl")):
    with open(path, "rb") as lines:
        for line in lines:
            json.loads(line)
"""


def record(folder: str, spans: int) -> None:
    """Turns of many shapes: several models and tools, waits, hooks, failures, and subagents that run side by side."""
    import turntrace
    from turntrace_hooks import hook
    from turntrace_llm import llm_request
    from turntrace_subagent import subagent
    from turntrace_tools import blocked_on_user, execution, tool

    turntrace.configure(record_dir=folder, record_max_gb=100)
    chance = random.Random(1)
    models = [("claude-sonnet-4-5", "anthropic"), ("gpt-4.1", "openai"), ("gpt-4.1-mini", "openai")]

    def ask() -> int:
        model, provider = chance.choice(models)
        with llm_request(model, provider=provider) as call:
            given = chance.randrange(500, 90_000)
            call.set(input_tokens=given, output_tokens=chance.randrange(2000), cache_read_tokens=given // 2)
        return 1

    def use_tool() -> int:
        asks_first = chance.random() < 0.3
        with tool(chance.choice(["bash", "read", "edit", "grep"]), call_id=f"call_{chance.getrandbits(64):x}"):
            if asks_first:
                with blocked_on_user() as wait:
                    wait.set(decision="proceed_once", source="cli")
            with hook("PreToolUse", name="lint"):
                pass
            execution().start().end(error="exit status 1" if chance.random() < 0.05 else None)
        return 3 + asks_first

    def delegate() -> int:
        calls = [tool("agent", call_id=f"call_{chance.getrandbits(64):x}").start() for _ in range(2)]
        agents = [subagent(chance.choice(["Explore", "Plan"]), parent=call).start() for call in calls]
        made = sum(agent.run(lambda: ask() + use_tool() + ask()) for agent in agents)
        for call in calls:
            call.end()
        return made + 4

    while spans > 0:
        with turntrace.interaction(session_id=f"session-{spans // 500}"):
            for _ in range(chance.randint(1, 4)):
                spans -= ask() + (delegate() if chance.random() < 0.1 else use_tool())
            spans -= ask() + 1
    turntrace.shutdown()


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: bytes


def run(*command: str) -> Run:
    began, before = time.perf_counter(), os.times()
    output = subprocess.run(command, stdout=subprocess.PIPE, env=clean_environment(), check=True).stdout
    seconds, after = time.perf_counter() - began, os.times()
    return Run(seconds, sum(after[2:4]) - sum(before[2:4]), output)


def peak_megabytes(*command: str) -> float:
    """Sampled, and pages that the processes share are counted for each."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.01)
    return peak / 1e6


def best_of(rounds: int, *commands: tuple[str, ...]) -> list[Run]:
    """The commands take turns, so that a busy machine slows them alike."""
    return [min(runs) for runs in zip(*([run(*each) for each in commands] for _ in range(rounds)), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--medium", type=int, default=300_000, metavar="SPANS")
    parser.add_argument("--large", type=int, default=3_000_000, metavar="SPANS")
    parser.add_argument("--keep", metavar="FOLDER", help="record here, or use what an earlier run recorded here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode, so compiling is no part of start-up.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
        folders = []
        for spans in (100, arguments.medium, arguments.large):
            folder = Path(arguments.keep or scratch, str(spans))
            if not folder.exists():
                run(sys.executable, "-c", f"from benchmarks.reading import record; record({str(folder)!r}, {spans})")
            folders.append(str(folder))
        tiny, medium, large = folders

        stats, loads = best_of(5, (*TURNTRACE, "stats", "--json", medium), (sys.executable, "-c", JSON_LOADS, medium))
        spans = json.loads(stats.output)["spans"]
        detail = f"{stats.seconds:.2f} against {loads.seconds:.2f} s"
        report(f"stats over json.loads, {spans:,} spans", stats.seconds / loads.seconds, 0.7, detail)
        report("  the same in processor time", stats.cpu_seconds / loads.cpu_seconds, None, "stats uses up to 4 cores")

        [more] = best_of(2, (*TURNTRACE, "stats", "--json", large))
        more_spans = json.loads(more.output)["spans"]
        growth = (more.seconds / more_spans) / (stats.seconds / spans)
        report(f"time for each span at {more_spans:,}, over that", growth, 1.15, f"{more.seconds:.2f} s")
        report("peak memory of all its processes, MB", peak_megabytes(*TURNTRACE, "stats", large), 300)

        in_large, in_tiny = best_of(10, (*TURNTRACE, "show", large), (*TURNTRACE, "show", tiny))
        detail = f"{in_large.seconds:.3f} against {in_tiny.seconds:.3f} s"
        report("show in that folder, over a tiny one", in_large.seconds / in_tiny.seconds, 1.5, detail)


if __name__ == "__main__":
    main()

"""Times `stats` and `show` on folders that the real recorder wrote: `python -m benchmarks.reading`.

Every figure is for a whole process, start-up included. The large folder takes about 3 GB and some minutes to record;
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
from pathlib import Path
from typing import NamedTuple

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
    megabytes: float
    output: bytes


def run(*command: str) -> Run:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Run(time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)


def best_of(rounds: int, *commands: tuple[str, ...]) -> list[Run]:
    """The commands take turns, so that a busy machine slows them alike."""
    return [min(runs) for runs in zip(*([run(*each) for each in commands] for _ in range(rounds)), strict=True)]


def judge(what: str, figure: float, target: float) -> None:
    print(f"{what}: {figure:.2f}, target at most {target:g}: {'met' if figure <= target else 'missed'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--medium", type=int, default=300_000, metavar="SPANS")
    parser.add_argument("--large", type=int, default=3_000_000, metavar="SPANS")
    parser.add_argument("--keep", metavar="FOLDER", help="record here, or use what an earlier run recorded here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = []
        for spans in (100, arguments.medium, arguments.large):
            folder = Path(arguments.keep or scratch, str(spans))
            if not folder.exists():
                run(sys.executable, "-c", f"from benchmarks.reading import record; record({str(folder)!r}, {spans})")
            folders.append(str(folder))
        tiny, medium, large = folders

        stats, loads = best_of(5, (*TURNTRACE, "stats", "--json", medium), (sys.executable, "-c", JSON_LOADS, medium))
        spans = json.loads(stats.output)["spans"]
        print(f"{spans} spans: stats {stats.seconds:.2f} s, json.loads {loads.seconds:.2f} s")
        judge("stats over json.loads", stats.seconds / loads.seconds, 1)

        [more] = best_of(1, (*TURNTRACE, "stats", "--json", large))
        more_spans = json.loads(more.output)["spans"]
        print(f"{more_spans} spans: stats {more.seconds:.2f} s")
        judge("time a span, large over medium", (more.seconds / more_spans) / (stats.seconds / spans), 1.15)
        judge("peak memory in MB", more.megabytes, 300)

        in_large, in_tiny = best_of(10, (*TURNTRACE, "show", large), (*TURNTRACE, "show", tiny))
        print(f"show: {in_large.seconds:.3f} s in the large folder, {in_tiny.seconds:.3f} s in the tiny one")
        judge("show, large over tiny", in_large.seconds / in_tiny.seconds, 1.5)


if __name__ == "__main__":
    main()

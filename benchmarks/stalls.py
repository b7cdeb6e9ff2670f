"""The longest that a busy event loop is held up, with the recorder and without it."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time

from .harness import clean_environment, report

SECONDS = 3
RUNS = 3


async def longest_stall(open_spans):
    from turntrace_tools import tool

    from .with_turntrace import turn

    turn(0)  # loads the prices
    for _ in range(open_spans):
        tool("slow").start()
    longest, turns, until = 0, 0, time.perf_counter() + SECONDS
    while (began := time.perf_counter()) < until:
        turn(turns := turns + 1)
        await asyncio.sleep(0)
        longest = max(longest, time.perf_counter() - began)
    return longest * 1000


def measure(mode, open_spans):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.stalls", mode, str(open_spans)]
        return json.loads(subprocess.check_output(command, cwd=folder, env=clean_environment()))


def main():
    print(f"\nThe longest step of an event loop that does nothing but trace, in ms (median of {RUNS} runs)")
    for open_spans in (0, 10_000):
        runs = [(measure("disk", open_spans), measure("host", open_spans)) for _ in range(RUNS)]
        recorded, alone = (statistics.median(side) for side in zip(*runs, strict=True))
        report(f"With the recorder, {open_spans:,} other spans open", recorded, 10, f"{alone:.2f} with no exporter")


if __name__ == "__main__":
    if sys.argv[1:]:
        from .contenders import configure

        configure(sys.argv[1])
        print(asyncio.run(longest_stall(int(sys.argv[2]))))
    else:
        main()

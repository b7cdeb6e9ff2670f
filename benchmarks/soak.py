"""Spans through threads and tasks while the collector stalls, refuses and recovers.

python -m benchmarks.soak [SPANS]
"""

import asyncio
import itertools
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

THREADS, TASKS, TURN_SPANS = 4, 25, 10
MEMORY_TARGET_MB = 30


def agent(spans: int) -> None:
    import turntrace
    from turntrace_hooks import hook
    from turntrace_tools import execution, tool

    async def task(session: str) -> None:
        for _ in range(spans // (THREADS * TASKS * TURN_SPANS)):
            with turntrace.interaction(session_id=session):
                for step in range(3):
                    # No model call: loading the prices would set the peak, and hide any growth below it.
                    with tool("bash", call_id=f"call-{step}"), hook("PreToolUse"), execution():
                        await asyncio.sleep(0)

    async def tasks(thread: int) -> None:
        await asyncio.gather(*(task(f"{thread}-{number}") for number in range(TASKS)))

    turntrace.configure()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda thread: asyncio.run(tasks(thread)), range(THREADS)))
    ended = time.time()
    turntrace.shutdown()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), ended)


def soak(spans: int) -> tuple[bool, float]:
    from tests.export.collector import Collector, spans_of
    from tests.export.sandbox import Sandbox

    delivered: set[bytes] = set()
    collector, done = Collector(), threading.Event()
    collector.take = lambda signal, request: delivered.update(span.span_id for span in spans_of(request))

    def misbehave() -> None:
        for answer in itertools.cycle([200, "hang", 200, "refuse", 200, 503, 200]):
            if answer == "refuse":
                collector.close()
            else:
                collector.answer = answer
            if done.wait(2 if answer == 200 else 1):
                return
            if answer == "refuse":
                collector.listen()

    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        weather = threading.Thread(target=misbehave)
        weather.start()
        began = time.time()
        # Started by a small process, since a child's peak memory counts that of the process it was forked from.
        launch = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"
        process = box.spawn(
            ["-c", launch, str(Path(__file__).resolve()), "--agent", str(spans)],
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/v1/traces",
        )
        out, err = process.communicate()
        exited = time.time()
        done.set()
        weather.join()
        collector.close()
        if not out:
            sys.exit(err)
        peak_mb, ended = map(float, out.split())
        on_disk = set(box.span_ids("*.unsent.jsonl"))

    distinct = len(delivered | on_disk)
    print(
        f"{spans:>9,} spans in {ended - began:.0f} s: {len(delivered):,} delivered, {len(on_disk):,} on disk, "
        f"{distinct:,} distinct; peak {peak_mb:.0f} MB; exit in {exited - ended:.1f} s; "
        f"{len(err.splitlines())} message(s)"
    )
    return distinct == spans, peak_mb


def main(spans: int) -> int:
    (small_is_whole, small_mb), (large_is_whole, large_mb) = soak(spans // 10), soak(spans)
    targets = {
        "every span delivered or on disk": small_is_whole and large_is_whole,
        f"peak memory within {MEMORY_TARGET_MB} MB of a tenth of the run ({large_mb - small_mb:+.0f} MB)": (
            large_mb - small_mb <= MEMORY_TARGET_MB
        ),
    }
    for target, is_met in targets.items():
        print(f"{'met   ' if is_met else 'missed'} {target}")
    return not all(targets.values())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--agent"]:
        agent(int(sys.argv[2]))
    else:
        total = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
        sys.exit(main(total) if total > 0 and total % 10_000 == 0 else "SPANS must be a multiple of 10,000")

"""Processes that share the reading of a large input."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator
lazy import multiprocessing
lazy import signal
lazy from concurrent.futures import Executor, ProcessPoolExecutor

BYTES_EACH = 16 * 1024**2  # less is read sooner than a process starts
MAX_WORKERS = 4  # each takes some 40 MB


def worth_starting(size: int) -> int:
    return min(os.process_cpu_count() or 1, MAX_WORKERS, size // BYTES_EACH)


@contextlib.contextmanager
def pool(count: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _set_up)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def _set_up() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # die without a traceback
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(100_000)  # trees are taken apart after use, so it would find next to nothing


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

"""Real threads and locks, whatever gevent or eventlet have patched, and whenever they did.

As greenlets, our threads would stand still while the agent computes, and could not work inside a signal handler.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from turntrace import Wakeup, native_threads

DISK_PATIENCE_SECONDS = 2

Lock = native_threads.allocate_lock
RLock = native_threads.RLock
thread_id = native_threads.get_ident


@contextmanager
def holding(lock: Any) -> Iterator[bool]:
    """Yields whether the lock was had. Its holder may be stuck on a disk, so nobody waits for it without end."""
    is_ours = lock.acquire(timeout=DISK_PATIENCE_SECONDS)
    try:
        yield is_ours
    finally:
        if is_ours:
            lock.release()


def sleep(seconds: float) -> None:
    """Stop this thread. No other greenlet runs on it meanwhile, so it is safe while a lock is held."""
    Wakeup().wait(seconds)


def yield_gil() -> None:
    """Let other threads run. A quick system call does not: it only restarts the wait of a thread that wants the GIL."""
    sleep(0.0001)

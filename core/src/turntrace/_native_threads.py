"""Threads and locks of the operating system, whatever gevent or eventlet has patched.

Background work must not become a greenlet: it would stall while the agent computes, and block the agent while it waits.
"""

import importlib.util
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import BuiltinImporter, ModuleSpec
from typing import Any

# A second copy of Python's `_thread` module. It is not in `sys.modules`, so no patch reaches it.
native_threads: Any = importlib.util.module_from_spec(ModuleSpec("_thread", BuiltinImporter))  # type: ignore[arg-type]
BuiltinImporter.exec_module(native_threads)

_FORK_WARNING = r"This process \(pid=\d+\) is multi-threaded, use of fork"


def start_native_thread(work: Callable[[], object]) -> bool:
    """Start a daemon thread with an empty context. Return False if no more can start, as when Python exits."""
    _watch_forks()
    with suppress(RuntimeError), _signals_blocked():
        native_threads.start_new_thread(work, ())
        return True
    return False


class Wakeup:
    """Wakes one waiting thread. `set` never blocks, so a finalizer or a signal handler may call it."""

    def __init__(self) -> None:
        self._lock = native_threads.allocate_lock()
        self._lock.acquire()

    def set(self) -> None:
        with suppress(RuntimeError):  # it is set already
            self._lock.release()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether it was set, and clear it."""
        timeout = -1 if seconds is None else min(max(seconds, 0), native_threads.TIMEOUT_MAX)
        return bool(self._lock.acquire(timeout=timeout))


@cache
def _watch_forks() -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=_excuse_our_threads)


def _excuse_our_threads() -> None:
    """Python warns of a fork beside any thread, and `-W error` raises that. Ours survive a fork, and must not count."""
    if threading.active_count() == 1:  # `threading` does not know of ours
        warnings.filterwarnings("ignore", _FORK_WARNING, DeprecationWarning)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A new thread inherits the mask. A signal that it took would not wake the main thread to run the handler."""
    if sys.platform == "win32":
        yield
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        try:
            faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

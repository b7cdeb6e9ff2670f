"""Real threads and locks, whatever gevent or eventlet have patched, and whenever they did.

As greenlets, our threads would stand still while the agent computes, and could not work inside a signal handler. A mix
of both kinds freezes the process. So these come from private copies of the built-in modules, which no patcher reaches.
"""

from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import BuiltinImporter
from typing import TYPE_CHECKING, Any


def _unpatched(name: str) -> Any:
    spec = BuiltinImporter.find_spec(name)
    module = spec and BuiltinImporter.create_module(spec)
    assert module
    BuiltinImporter.exec_module(module)
    return module


if TYPE_CHECKING:
    import _thread
else:
    _thread = _unpatched("_thread")

Lock = _thread.allocate_lock
RLock = _thread.RLock
thread_id = _thread.get_ident


def start_thread(work: Callable[[], object]) -> bool:
    """Start a daemon thread with an empty context. Return False if no more can start, as when Python exits."""
    with suppress(RuntimeError):
        _thread.start_new_thread(work, ())
        return True
    return False


class Wakeup:
    """Wakes one waiting thread. `set` never blocks, so a finalizer or a signal handler may call it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._lock.acquire()

    def set(self) -> None:
        with suppress(RuntimeError):  # it is set already
            self._lock.release()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether it was set, and clear it."""
        return self._lock.acquire(timeout=-1 if seconds is None else min(max(seconds, 0), _thread.TIMEOUT_MAX))


def sleep(seconds: float) -> None:
    """Stop this thread. No other greenlet runs on it meanwhile, so it is safe while a lock is held."""
    Wakeup().wait(seconds)


def yield_gil() -> None:
    """Let other threads run. A quick system call does not: it only restarts the wait of a thread that wants the GIL."""
    sleep(0.0001)

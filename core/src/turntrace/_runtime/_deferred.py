"""Ends that are queued, because they came where no plugin may run.

The garbage collector and a finalizer can interrupt a plugin that holds a lock. Calling it again from there would
deadlock, so such an end is finished by the sweeper, by the end of the enclosing scope, or by a flush.
"""

import gc
from collections import deque
from collections.abc import Callable

from .._forks import after_fork
from .._native_threads import native_threads

queue: deque[Callable[[], None]] = deque()
_lock = native_threads.RLock()
_is_finishing = False

# The collector calls `__init__(phase, info)` on this, which keeps both in `args`. That is one atomic step in C. A
# callback written in Python would not do: a signal handler can run inside one, and Python then discards the exception
# with which it times the agent out.
_collector = Exception("stop")


def watch_the_collector() -> None:
    note_phase = _collector.__init__  # type: ignore[misc]
    if note_phase not in gc.callbacks:
        gc.callbacks.append(note_phase)


def is_collecting() -> bool:
    phase: str = _collector.args[0]
    return phase == "start"


def finish_queued() -> None:
    global _is_finishing
    with _lock:
        while queue and not _is_finishing:
            try:
                _is_finishing = True
                queue[0]()
            finally:
                _is_finishing = False
                queue.popleft()  # only now, so that a scope that ends in another thread waits for it


@after_fork
def _leave_them_to_the_parent() -> None:
    global _lock, _is_finishing
    queue.clear()
    _lock, _is_finishing = native_threads.RLock(), False
    _collector.args = ("stop",)

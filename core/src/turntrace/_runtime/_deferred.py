"""Ends that are queued, because they came where no plugin may run.

The garbage collector and a finalizer can interrupt a plugin that holds a lock. Calling it again from there would
deadlock, so such an end is finished by the sweeper, by the end of the enclosing scope, or by a flush.
"""

import gc
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any

from .._forks import after_fork
from .._native_threads import native_threads

queue: deque[Callable[[], None]] = deque()
_lock = native_threads.RLock()
_is_finishing = False

# The collector moves "start" and then "stop" to the end of this. A callback written in Python would not do: a signal
# handler can run inside one, and Python then discards the exception with which it times the agent out.
_phases = OrderedDict.fromkeys(("start", "stop"))


def watch_the_collector() -> None:
    note_phase: Any = _phases.move_to_end
    if note_phase not in gc.callbacks:
        gc.callbacks.append(note_phase)


def is_collecting() -> bool:
    return next(iter(_phases)) == "stop"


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
    _phases.move_to_end("stop")

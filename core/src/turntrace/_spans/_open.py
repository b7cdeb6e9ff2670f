"""The spans that are open, and those that have ended where no plugin may run."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._span import Span

spans: dict[Span, bool] = {}  # in order of start; whoever pops a span ends it
deferred: deque[Callable[[], None]] = deque()
lock = threading.RLock()
wake: SimpleQueue[None] = SimpleQueue()  # for the sweeper; unlike an Event, safe to use from a finaliser
collecting: int | None = None  # the thread in which the garbage collector is running
_finishing = False


def note_collection(phase: str, info: object) -> None:
    global collecting
    collecting = threading.get_ident() if phase == "start" else None


def note_activity(span: Span | None, at: int) -> None:
    """Only the nearest open span is told. It passes that on when it ends, so depth costs nothing."""
    while span is not None and span.outcome:
        span = span._outer
    if span is not None and span._active < at:
        span._active = at


def defer(finish: Callable[[], None]) -> None:
    deferred.append(finish)
    wake.put(None)


def finish_deferred() -> None:
    global _finishing
    with lock:
        while deferred and not _finishing:
            _finishing = True
            try:
                deferred[0]()
            finally:
                _finishing = False
                deferred.popleft()  # only now, so that a scope ending in another thread waits for its usage


def _forget() -> None:
    """After a fork, the parent process ends its own spans. Here they only serve as parents."""
    global lock, wake, _finishing
    spans.clear()
    deferred.clear()
    lock, wake, _finishing = threading.RLock(), SimpleQueue(), False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)

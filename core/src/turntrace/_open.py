"""The spans that are open, and the thread that ends those which nobody else will."""

from __future__ import annotations

import gc
import threading
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING

from . import _lifecycle
from ._context import Context, run_in
from ._warnings import report_failure

if TYPE_CHECKING:
    from ._span import Span

spans: dict[Span, bool] = {}  # in order of start; whoever pops a span ends it
deferred: deque[tuple[Span, BaseException | str | None]] = deque()
lock = threading.RLock()
collecting: int | None = None  # the thread in which the garbage collector is running
shortest_ttl = float("inf")  # of the spans that the sweeper has been told about
_finishing = False
_wake: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe to use from a finaliser
_sweeper: threading.Thread | None = None


def watch(ttl_seconds: float) -> None:
    """See that the sweeper runs often enough for this TTL."""
    global shortest_ttl, _sweeper
    with lock:
        shortest_ttl = min(shortest_ttl, ttl_seconds)
        if _note_collection not in gc.callbacks:
            gc.callbacks.append(_note_collection)
        if _sweeper is None:
            _sweeper = threading.Thread(target=_keep_sweeping, name="turntrace-sweep", daemon=True)
            try:
                run_in(Context(), _sweeper.start)
            except RuntimeError:  # the interpreter is exiting, and will end what is open
                _sweeper = None
    _wake.put(None)


def defer(span: Span, error: BaseException | str | None) -> None:
    """Finish an ended span later, because no plugin may run here."""
    deferred.append((span, error))
    _wake.put(None)


def finish_deferred() -> None:
    global _finishing
    with lock:
        if _finishing:
            return
        _finishing = True
        try:
            while deferred:
                span, error = deferred[0]
                try:
                    _lifecycle.finish(span, error)
                finally:
                    deferred.popleft()  # only now, so that a scope ending in another thread waits for its usage
        finally:
            _finishing = False


def note_activity(span: Span | None, at: int) -> None:
    """Only the nearest open span is told. It passes that on when it ends, so depth costs nothing."""
    while span is not None and span.outcome:
        span = span._outer
    if span is not None and span._active < at:
        span._active = at


def sweep() -> None:
    """End the spans in and beneath which nothing has happened for their TTL."""
    busy: set[Span] = set()
    for span in reversed(list(spans)):  # children before their parents
        assert span._plan
        now = span._plan.config.clock()
        if span._streamed:
            span._streamed, span._active = False, now
        outer = span._outer
        if span in busy or now - span._active < span._plan.ttl_seconds * 1e9:
            while outer is not None and outer not in busy:
                busy.add(outer)
                outer = outer._outer
        else:
            note_activity(outer, span._active)
            with lock:
                if spans.pop(span, False):
                    _lifecycle.sweep(span, now)


def abort_all() -> None:
    for span in reversed(list(spans)):
        _lifecycle.close(span, "aborted", None)


def forget_after_fork() -> None:
    """The parent process ends its own spans. Here they only serve as parents."""
    global lock, shortest_ttl, _sweeper, _wake, _finishing
    spans.clear()
    deferred.clear()
    lock, shortest_ttl, _sweeper, _wake, _finishing = threading.RLock(), float("inf"), None, SimpleQueue(), False


def _note_collection(phase: str, info: object) -> None:
    global collecting
    collecting = threading.get_ident() if phase == "start" else None


def _keep_sweeping() -> None:
    swept_at = monotonic()
    while True:
        period = min(shortest_ttl / 8, 60)
        with suppress(Empty):
            _wake.get(timeout=max(0, swept_at + period - monotonic()))
        try:
            finish_deferred()
            if monotonic() >= swept_at + period:
                swept_at = monotonic()
                sweep()
        except Exception as error:
            report_failure("the sweep", error)

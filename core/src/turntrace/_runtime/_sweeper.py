"""The table of open spans, and the thread that ends those that nobody else will."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from .._forks import after_fork
from .._native_threads import Wakeup, native_threads, start_native_thread
from .._warnings import call_plugin, report_failure
from . import _clock, _deferred

_SWEEPS_PER_TTL = 8
_LONGEST_PERIOD_SECONDS = 60


class OpenSpan(Protocol):
    """All that the sweeper needs to know of a span. Times are nanoseconds on the monotonic clock."""

    on: bool
    outcome: Any
    placement: Any
    last_activity: int
    """When it started, or something beneath it last ended."""
    has_streamed: bool
    """A stream sets this for each item, which is cheaper than reading the clock."""
    on_abandon: Callable[[Any], None] | None

    def sweep(self) -> None: ...

    def abort(self) -> None: ...


open_spans: dict[OpenSpan, float] = {}
"""Each with its TTL, in order of start. Whoever pops a span from here writes it, so no span is written twice."""

lock = native_threads.RLock()
"""Held from popping a span to sweep until it is marked as swept."""

shortest_ttl = float("inf")  # nanoseconds
_wakeup = Wakeup()
_is_running = False


def watch(ttl: float) -> None:
    """See that the sweeper runs, and often enough for this TTL."""
    global shortest_ttl, _is_running
    with lock:
        _deferred.watch_the_collector()
        _is_running = _is_running or start_native_thread(_keep_sweeping)
        shortest_ttl = min(shortest_ttl, ttl)
    _wakeup.set()


def defer(finish: Callable[[], None]) -> None:
    _deferred.queue.append(finish)
    _wakeup.set()


def pass_activity_on(span: OpenSpan, at: int) -> None:
    """Tell only the nearest running span around it. That does the same when it ends, so depth costs nothing."""
    outer = span.placement.enclosing
    while outer is not None and outer.outcome:
        outer = outer.placement.enclosing
    if outer is not None and outer.last_activity < at:
        outer.last_activity = at


def sweep_idle() -> None:
    """Sweep the spans in and beneath which nothing has happened for their TTL."""
    now = _clock.monotonic()
    busy: set[OpenSpan] = set()
    for span, ttl in reversed(open_spans.copy().items()):  # children first
        if span.has_streamed:
            span.has_streamed, span.last_activity = False, now
        if now - span.last_activity >= ttl and span not in busy:
            pass_activity_on(span, span.last_activity)
            _abandon(span, span.sweep)
        else:
            outer = span.placement.enclosing
            while outer is not None and outer not in busy:
                busy.add(outer)
                outer = outer.placement.enclosing


def sweep_all() -> None:
    for span in reversed(open_spans.copy()):
        _abandon(span, span.sweep)


def abort_all() -> None:
    for span in reversed(open_spans.copy()):
        _abandon(span, span.abort)


def _abandon(span: OpenSpan, end: Callable[[], None]) -> None:
    if callback := span.on_abandon:
        call_plugin("when_abandoned", callback, span)
    end()  # this does nothing if the callback has ended the span


def _keep_sweeping() -> None:
    swept_at = time.monotonic()
    while True:
        due = swept_at + min(shortest_ttl / 1e9 / _SWEEPS_PER_TTL, _LONGEST_PERIOD_SECONDS)
        _wakeup.wait(due - time.monotonic())
        try:
            _deferred.finish_queued()
            if time.monotonic() >= due:
                swept_at = time.monotonic()
                sweep_idle()
        except Exception as error:
            with suppress(Exception):  # under the `traces` fixture it is raised again, and this thread must go on
                report_failure("the sweep", error)


@after_fork
def _start_afresh() -> None:
    """The parent process ends its own spans. In the child they only serve as parents."""
    global lock, shortest_ttl, _wakeup, _is_running
    open_spans.clear()
    lock, _wakeup = native_threads.RLock(), Wakeup()
    shortest_ttl, _is_running = float("inf"), False

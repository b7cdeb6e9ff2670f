"""Ending the spans that nobody else will."""

from __future__ import annotations

import copy
import gc
import os
import threading
from contextlib import suppress
from queue import Empty
from time import monotonic
from typing import TYPE_CHECKING

from .._warnings import report_failure
from . import _ending, _open
from ._context import Context, run_in

if TYPE_CHECKING:
    from ._span import Span

shortest_ttl = float("inf")  # of the spans that the sweeper has been told about
_sweeper: threading.Thread | None = None


def watch(ttl_seconds: float) -> None:
    """See that the sweeper runs often enough for this TTL."""
    global shortest_ttl, _sweeper
    with _open.lock:
        shortest_ttl = min(shortest_ttl, ttl_seconds)
        if _open.note_collection not in gc.callbacks:
            gc.callbacks.append(_open.note_collection)
        if _sweeper is None:
            _sweeper = threading.Thread(target=_keep_sweeping, name="turntrace-sweep", daemon=True)
            with suppress(RuntimeError):  # the interpreter is exiting, and will end what is open
                run_in(Context(), _sweeper.start)
    _open.wake.put(None)


def sweep() -> None:
    """End the spans in and beneath which nothing has happened for their TTL."""
    busy: set[Span] = set()
    for span in reversed(list(_open.spans)):  # children before their parents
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
            _open.note_activity(outer, span._active)
            with _open.lock:
                if _open.spans.pop(span, False):
                    _expire(span, now)


def abort_all() -> None:
    for span in reversed(list(_open.spans)):
        _ending.close(span, "aborted", None)


def _expire(span: Span, now: int) -> None:
    """A sweep is a guess, so it is a copy that ends, and the span itself stays usable."""
    span._own = {**span._first, **span._own}
    twin = copy.copy(span)
    twin.fields, twin._own = dict(span.fields), dict(span._own)
    twin.swept, twin.outcome, twin.end_time = True, "aborted", now
    twin._own[f"{span.config.namespace}.span.ttl_expired"] = True
    twin._own[f"{span.config.namespace}.span.duration_ms"] = (now - span.start_time) // 1_000_000
    span.swept, span.tally, span._twin = True, False, twin
    _ending.finish(twin, None)


def _keep_sweeping() -> None:
    swept_at = monotonic()
    while True:
        period = min(shortest_ttl / 8, 60)
        with suppress(Empty):
            _open.wake.get(timeout=max(0, swept_at + period - monotonic()))
        try:
            _open.finish_deferred()
            if monotonic() >= swept_at + period:
                swept_at = monotonic()
                sweep()
        except Exception as error:
            report_failure("the sweep", error)


def _lose_the_thread() -> None:
    global shortest_ttl, _sweeper
    shortest_ttl, _sweeper = float("inf"), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lose_the_thread)

"""A span's TTL: how long nothing has happened in it or beneath it."""

from collections.abc import Callable
from typing import Any

import attrs


@attrs.define(eq=False, weakref_slot=False)
class IdleTimer:
    """Times are nanoseconds on the monotonic clock."""

    ttl: float
    last_activity: int
    outer: IdleTimer | None
    """The timer of the enclosing span."""
    has_streamed: bool = False
    """A stream sets this for each item, which is cheaper than reading the clock. The sweeper reads it instead."""
    is_stopped: bool = False
    on_abandon: Callable[[Any], None] | None = None

    def has_expired(self, now: int) -> bool:
        if self.has_streamed:
            self.has_streamed, self.last_activity = False, now
        return now - self.last_activity >= self.ttl

    def stop(self, now: int) -> None:
        self.is_stopped, self.on_abandon = True, None
        self.pass_activity_on(now)

    def pass_activity_on(self, at: int) -> None:
        """Tell only the nearest running timer. It does the same when it stops, so depth costs nothing."""
        outer = self.outer
        while outer is not None and outer.is_stopped:
            outer = outer.outer
        if outer is not None and outer.last_activity < at:
            outer.last_activity = at

"""A span's times."""

import attrs

from .._runtime import _clock


@attrs.define(weakref_slot=False)
class Timing:
    """Unix nanoseconds, covering the whole work across a sweep or a pause.

    Only a root reads the wall clock. Its whole tree then counts on from there on the monotonic clock, so a step of the
    wall clock changes no duration, and moves no child out of its parent.
    """

    offset: int
    """What turns a reading of the monotonic clock into a Unix time, in this tree."""
    start: int
    end: int = 0
    first_item: int | None = None

    def now(self) -> int:
        return _clock.monotonic() + self.offset


NOT_TIMED = Timing(offset=0, start=0)

"""The count of spans that could not be kept, and the one message about them."""

import time

from turntrace import warn_once

from ._threads import RLock

_GATHER_SECONDS = 10


class Losses:
    def __init__(self) -> None:
        self._dropped = self._rejected = self._told = 0
        self._lock = RLock()
        self._reason = ""
        self._since = 0.0

    @property
    def count(self) -> int:
        return self._dropped + self._rejected

    def add(self, count: int, reason: str) -> None:
        with self._lock:
            if not self._dropped:
                self._reason, self._since = reason, time.monotonic()
            self._dropped += count

    def add_rejected(self, count: int, reason: str, kept_in: object) -> None:
        with self._lock:
            self._rejected += count
        kept = f"; the batch is recorded in {kept_in}" if kept_in else ""
        warn_once("rejected", f"turntrace: the OTLP endpoint rejected {count} span{'s' * (count > 1)} ({reason}){kept}")

    def report(self, *, now: bool = False, closing: bool = False) -> None:
        """Speak after a while, so that a short run's message has its whole count. A long run ends with the total."""
        if self._dropped == self._told:
            return
        is_long = time.monotonic() - self._since > _GATHER_SECONDS
        if not self._told and (now or is_long):
            self._told = self._dropped
            warn_once("lost", f"turntrace: {self._dropped} spans lost so far: {self._reason}; the agent goes on")
        elif closing and is_long:
            warn_once("lost in all", f"turntrace: {self.count} spans were lost in all")


def cannot_write(folder: object, error: OSError) -> str:
    return f"cannot write to {folder} ({error.strerror or error})"

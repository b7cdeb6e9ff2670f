"""The count of spans that could not be kept, and the one message about them."""

import threading
import time
from collections.abc import Callable

_GATHER_SECONDS = 10


class Losses:
    def __init__(self, warn_once: Callable[[str, str], None]) -> None:
        self.count = 0
        self._warn_once = warn_once
        self._lock = threading.RLock()
        self._reason = ""
        self._since = 0.0
        self._told = 0

    def add(self, count: int, reason: str) -> None:
        with self._lock:
            if not self.count:
                self._reason, self._since = reason, time.monotonic()
            self.count += count

    def report(self, *, now: bool = False, closing: bool = False) -> None:
        """Speak after a while, so that a short run's message has its whole count. A long run ends with the total."""
        if self.count == self._told:
            return
        is_long = time.monotonic() - self._since > _GATHER_SECONDS
        if not self._told and (now or is_long):
            self._told = self.count
            self._warn_once("lost", f"turntrace: {self.count} spans lost so far: {self._reason}; the agent goes on")
        elif closing and is_long:
            self._warn_once("lost in all", f"turntrace: {self.count} spans were lost in all")


def cannot_write(folder: object, error: OSError) -> str:
    return f"cannot write to {folder} ({error.strerror or error})"

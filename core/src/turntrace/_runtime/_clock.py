"""The two clocks. The `traces` fixture replaces both."""

import time
from collections.abc import Callable

monotonic: Callable[[], int] = time.monotonic_ns


def wall() -> int:
    return time.time_ns()

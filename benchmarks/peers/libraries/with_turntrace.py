"""turntrace, with its default settings."""

import turntrace

from benchmarks.with_turntrace import turn

__all__ = ["flush", "turn"]

turntrace.configure()
flush = turntrace.flush

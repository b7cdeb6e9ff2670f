"""Arithmetic on trees: where the time went, and what was used."""

from turntrace_cli.analysis.timing import Split, split_time
from turntrace_cli.analysis.usage import Usage, usage_by_span

__all__ = ["Split", "Usage", "split_time", "usage_by_span"]

"""Traces pydantic-ai's agents, once the app has imported pydantic-ai."""

from ._plugin import turntrace_configure, turntrace_outcome

__all__ = ["turntrace_configure", "turntrace_outcome"]

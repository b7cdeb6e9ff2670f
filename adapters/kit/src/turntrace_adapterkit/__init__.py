"""What the turntrace adapters have in common."""

from ._adapter import Adapter
from ._imports import when_imported
from ._runs import agent_span, agent_span_async, executing

__all__ = ["Adapter", "agent_span", "agent_span_async", "executing", "when_imported"]

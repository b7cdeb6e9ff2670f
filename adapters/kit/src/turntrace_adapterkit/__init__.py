"""What the turntrace adapters have in common."""

from ._adapter import Adapter
from ._imports import when_imported
from ._requests import end_request, fill_in, framework_request, has_usage, is_frameworks, note_failure, open_request
from ._runs import agent_span, agent_span_async, executing

__all__ = [
    "Adapter",
    "agent_span",
    "agent_span_async",
    "end_request",
    "executing",
    "fill_in",
    "framework_request",
    "has_usage",
    "is_frameworks",
    "note_failure",
    "open_request",
    "when_imported",
]

"""What the turntrace adapters have in common."""

from ._adapter import Adapter
from ._imports import when_imported
from ._placement import agent_span, in_live_turn
from ._requests import (
    end_request,
    fill_in,
    first_token,
    framework_request,
    has_usage,
    is_frameworks,
    note_failure,
    open_request,
)
from ._runs import Run, ToolCall

__all__ = [
    "Adapter",
    "Run",
    "ToolCall",
    "agent_span",
    "end_request",
    "fill_in",
    "first_token",
    "framework_request",
    "has_usage",
    "in_live_turn",
    "is_frameworks",
    "note_failure",
    "open_request",
    "when_imported",
]

"""Model requests: their usage and cost, and the roll-up of both onto agents and turns."""

from ._plugin import turntrace_span_end, turntrace_span_start, turntrace_span_types
from ._prices import price
from ._request import Request, llm_request

__all__ = ["Request", "llm_request", "price", "turntrace_span_end", "turntrace_span_start", "turntrace_span_types"]

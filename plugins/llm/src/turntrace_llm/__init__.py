"""Model requests: their usage and cost, and the roll-up of both onto agents and turns."""

from ._prices import price
from ._request import Request, llm_request, turntrace_span_types
from ._usage import turntrace_span_end

__all__ = ["Request", "llm_request", "price", "turntrace_span_end", "turntrace_span_types"]

"""Model requests: their usage and cost, and the roll-up of both onto agents and turns."""

from ._request import Request, llm_request, turntrace_span_types
from ._usage import turntrace_settings, turntrace_span_end
from .pricing import price

__all__ = ["Request", "llm_request", "price", "turntrace_settings", "turntrace_span_end", "turntrace_span_types"]

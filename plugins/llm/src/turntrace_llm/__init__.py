"""Model requests: their usage and cost, and the roll-up of both onto agents and turns.

Programs that only read recordings import `pricing` from here, so this module loads the tracer only when it is used.
"""

lazy from ._request import Request, llm_request, turntrace_span_types
lazy from ._usage import turntrace_settings, turntrace_span_end
lazy from .pricing import price

__all__ = ["Request", "llm_request", "price", "turntrace_settings", "turntrace_span_end", "turntrace_span_types"]

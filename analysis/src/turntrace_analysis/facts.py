"""The facts for which a dialect can name keys. Those of a model call are named as in an `llm_request`."""

from turntrace_llm.pricing import COUNTS
from turntrace_llm.pricing import TOTALS as TOTALS

OTHER_COUNTS = tuple(name for name in COUNTS if name not in TOTALS)
BILLING = (
    *OTHER_COUNTS,
    "response_model",
    "host",
    "operation",
    "service_tier",
    "speed",
    "billed_parts",
    "reported_cost_usd",
    "cost_source",
    "cost_incomplete",
)
TIMING = ("failed_attempts", "retry_seconds", "time_to_first_token", "time_to_first_token_ms", "time_to_first_chunk")

FACTS = frozenset(
    {
        *TOTALS,
        *BILLING,
        *TIMING,
        "uncached_input_tokens",  # for a producer that counts the cache apart from the input
        "total_tokens",  # it tells whether a producer counts the cache or the reasoning apart
        "rolled_up_input_tokens",  # an agent's sum over its calls, which never counts itself
        "rolled_up_output_tokens",
        "cost_usd",
        "model",
        "provider",
        "attempt",
        "response_id",
        "tool",
        "call_id",
        "agent",
        "invocation_kind",
        "hook_event",
        "hook_name",
        "session_id",
        "types_off",
    }
)

"""The facts for which a dialect can name keys. Those of a model call are named as the fields of an `llm_request`.

They are listed here, and a test holds them to `turntrace_llm`'s, because importing that loads the OpenTelemetry API.
"""

TOTALS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
OTHER_COUNTS = (
    "cache_write_1h_tokens",
    "input_audio_tokens",
    "input_image_tokens",
    "input_video_tokens",
    "output_audio_tokens",
    "output_image_tokens",
    "cache_audio_read_tokens",
    "cache_image_read_tokens",
    "web_searches",
    "file_searches",
)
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

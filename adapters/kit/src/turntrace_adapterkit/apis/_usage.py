"""Usage in OpenAI's shapes, with the places and habits of the other servers that speak them."""

from typing import Any

from turntrace_llm.pricing import TOTALS

from ..messages import Json, fields_of, get

_USD_TICKS = 1e10  # xAI's unit
# Where each count may stand: in the details of the input or the output, or else in `usage` itself.
_IN_INPUT = {
    "cached_tokens": "cache_read_tokens",
    "cache_write_tokens": "cache_write_tokens",
    "cache_creation_tokens": "cache_write_tokens",  # LiteLLM
    "cache_creation_input_tokens": "cache_write_tokens",  # Qwen
    "audio_tokens": "input_audio_tokens",
    "image_tokens": "input_image_tokens",
    "web_search_requests": "web_searches",  # LiteLLM
}
_IN_OUTPUT = {
    "reasoning_tokens": "reasoning_tokens",
    "audio_tokens": "output_audio_tokens",
    "image_tokens": "output_image_tokens",
}
_IN_USAGE = {
    "prompt_tokens": "input_tokens",
    "input_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "output_tokens": "output_tokens",
    "prompt_cache_hit_tokens": "cache_read_tokens",  # DeepSeek
    "cached_tokens": "cache_read_tokens",  # Moonshot, Together
    "num_cached_tokens": "cache_read_tokens",  # Mistral
    "cache_read_input_tokens": "cache_read_tokens",  # gateways in front of Claude
    "cache_creation_input_tokens": "cache_write_tokens",
    "reasoning_tokens": "reasoning_tokens",  # SGLang, xAI
    "num_search_queries": "web_searches",  # Perplexity
}


def read_usage(usage: Any) -> Json:
    """The fields of an `llm_request` that a `usage` object gives.

    genai-prices' extractors will not do: they must be told the provider, which is not known behind a gateway.
    """
    top = fields_of(usage)
    inputs = fields_of(top.get("prompt_tokens_details") or top.get("input_tokens_details") or {})
    outputs = fields_of(top.get("completion_tokens_details") or top.get("output_tokens_details") or {})
    found: Json = {}
    for given, names in ((inputs, _IN_INPUT), (outputs, _IN_OUTPUT), (top, _IN_USAGE)):
        for key in filter(given.__contains__, names):
            count, name = given[key], names[key]
            # Most responses report 0 of the other kinds, which is not worth an attribute.
            if type(count) is int and (count or name in TOTALS) and not found.get(name):
                found[name] = count
    if hour := get(inputs.get("cache_creation_token_details"), "ephemeral_1h_input_tokens"):
        found["cache_write_1h_tokens"] = hour
    if not any(found.values()):
        found = {}  # no call is that small: a server that does not count sends zeros
    elif "input_tokens" in found and "output_tokens" in found:
        _include_parts(found, top.get("total_tokens"))
    if (cost := _reported_cost(top)) is not None:
        found["reported_cost_usd"] = cost
    return found


def _include_parts(found: Json, total: Any) -> None:
    """Some servers count reasoning or cached tokens beside the output or input. Their total shows which."""
    cached = found.get("cache_read_tokens", 0) + found.get("cache_write_tokens", 0)
    reasoning = found.get("reasoning_tokens", 0)
    rest = total - found["input_tokens"] - found["output_tokens"] if type(total) is int else 0
    if reasoning > found["output_tokens"] or (reasoning and rest in (reasoning, reasoning + cached)):
        found["output_tokens"] += reasoning
        rest -= reasoning
    if cached > found["input_tokens"] or (cached and rest == cached):
        found["input_tokens"] += cached
        rest -= cached
    if rest > 0 and not reasoning:  # Gemini counts its thoughts only in the total
        found["output_tokens"] += rest
        found["reasoning_tokens"] = rest


def _reported_cost(usage: Json) -> float | None:
    cost = usage.get("cost", usage.get("estimated_cost"))
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if cost is None and type(ticks := usage.get("cost_in_usd_ticks")) is int:
        cost = ticks / _USD_TICKS
    if not isinstance(cost, (int, float)):
        return None
    # With the user's own key, OpenRouter's cost is only its fee.
    upstream = get(usage.get("cost_details"), "upstream_inference_cost") if usage.get("is_byok") else None
    return float(cost + upstream if isinstance(upstream, (int, float)) else cost)

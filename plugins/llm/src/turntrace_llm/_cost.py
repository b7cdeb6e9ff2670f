"""What one request used, and what that cost."""

from turntrace import Span

from . import _prices

ROLLED_UP = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost_usd",
)
_COUNTS = {*ROLLED_UP, "cache_write_1h_tokens"}


def expect_request(request: Span) -> None:
    _prices.load_soon()


def priced_usage(request: Span) -> dict[str, float]:
    """The counts of a request that is ending, with its cost if that is known. The cost is also set on the span."""
    fields = request.fields
    usage = {name: count for name, count in fields.items() if name in _COUNTS and type(count) in (int, float)}
    if usage and "cost_usd" not in usage:
        for model in ("response_model", "model"):
            if model in fields:
                cost = _prices.price(fields[model], fields.get("provider"), usage, request.end_time / 1e9)
                if cost is not None:
                    usage["cost_usd"] = cost
                    request.set(cost_usd=cost)
                    break
    return usage

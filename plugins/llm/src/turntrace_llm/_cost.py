"""What one request used, and what that cost."""

from turntrace import Setting, Span, hookimpl

from ._price_list import load_soon
from .pricing import TOTALS, cost_of, counts_of, parse_prices

ROLLED_UP = (*TOTALS, "cost_usd")


@hookimpl
def turntrace_settings() -> list[Setting]:
    return [Setting("prices", None, parse_prices)]


def expect_request(request: Span) -> None:
    load_soon()


def priced_usage(request: Span) -> dict[str, float]:
    """The counts of a request that is ending, with its cost if that is known. The cost is also set on the span."""
    usage = counts_of(request.fields)
    cost = cost_of(request.fields, request.end_time / 1e9, request.config.settings.get("prices"), usage)
    if cost is not None:
        usage["cost_usd"] = cost.usd
        if cost.incomplete:
            usage["cost_incomplete"] = 1
            request.set(cost_incomplete=True)
        request.set(cost_usd=cost.usd, cost_source=cost.source)
    return usage

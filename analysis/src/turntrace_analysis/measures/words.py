"""Durations, tokens and money as people read them."""

from datetime import datetime

from turntrace_analysis.measures.usage import Usage


def duration(nanos: float) -> str:
    seconds = nanos / 1e9
    if seconds < 0.001:
        return "<1 ms" if nanos else "0 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    if seconds < 3599.5:
        return "{}m {:02}s".format(*divmod(round(seconds), 60))
    if seconds < 99 * 3600:
        return "{}h {:02}m".format(*divmod(round(seconds / 60), 60))
    return f"{seconds / 86400:.0f} d"


def moment(nanos: int) -> str:
    try:
        return datetime.fromtimestamp(nanos // 10**9).strftime("%Y-%m-%d %H:%M:%S")
    except (ValueError, OverflowError, OSError):
        return "at an impossible time"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def tokens(usage: Usage) -> str:
    """A plus sign marks a sum that leaves out calls which did not report."""
    if not usage.has_tokens:
        return "tokens unknown"
    more = "+" * bool(usage.unreported)
    return f"{usage.input_tokens:,}{more} in, {usage.output_tokens:,}{more} out"


def cost(usage: Usage) -> str:
    return dollars(usage.cost_usd) + "+" * bool(usage.unpriced) if usage.has_cost else "cost unknown"


def usage_parts(usage: Usage) -> list[str]:
    """All that there is to say about some usage."""
    if not usage.calls:
        return ["no model calls"]
    return [
        count(usage.calls, "model call"),
        f"tokens: {tokens(usage)}" if usage.has_tokens else "tokens unknown",
        f"{usage.cache_read_tokens:,} read from cache" if usage.cache_read_tokens else "",
        cost(usage),
        f"{count(usage.unreported, 'call')} without usage" if usage.unreported and usage.has_tokens else "",
        f"{count(usage.unpriced, 'call')} without a price" if usage.unpriced and usage.has_cost else "",
    ]

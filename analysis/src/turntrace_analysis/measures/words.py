"""Durations, tokens and money as people read them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from turntrace_analysis.measures.usage import Usage

_UNREPORTED = {"model": "model calls", "user": "waits for a person", "hook": "hooks", "tool": "tools"}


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
    except ValueError, OverflowError, OSError:
        return "at an impossible time"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def tokens(usage: Usage) -> str:
    """A plus sign marks a sum that leaves out calls which did not report."""
    if not usage.has_tokens:
        return "tokens unknown"
    more = "+" if usage.unreported else ""
    return f"{usage.input_tokens:,}{more} in, {usage.output_tokens:,}{more} out"


def cost(usage: Usage) -> str:
    if not usage.has_cost:
        return "cost unknown"
    return dollars(usage.cost_usd) + ("+" if usage.unpriced else "")


def usage_parts(usage: Usage) -> list[str]:
    """All that there is to say about some usage."""
    if usage.is_empty:
        return ["no model calls"]
    return [
        _calls(usage),
        f"tokens: {tokens(usage)}" if usage.has_tokens else "tokens unknown",
        f"{usage.cache_read_tokens:,} read from cache" if usage.cache_read_tokens else "",
        cost(usage),
        f"{count(usage.unreported, 'call')} without usage" if usage.unreported and usage.has_tokens else "",
        f"{count(usage.unpriced, 'call')} without a full price" if usage.unpriced and usage.has_cost else "",
    ]


def _calls(usage: Usage) -> str:
    if not usage.uncounted:
        return count(usage.calls, "model call")
    return f"{usage.calls}+ model calls" if usage.calls else "model calls not reported"


def attempts(statuses: Iterable[str]) -> str:
    """The commonest causes of failed attempts, such as `HTTP 429 ×2, ReadTimeout`."""  # noqa: RUF002
    parts = []
    for status, times in Counter(filter(None, statuses)).most_common(3):
        name = f"HTTP {status}" if status.isdigit() else status[:60]
        parts.append(f"{name} ×{times}" if times > 1 else name)  # noqa: RUF001
    return ", ".join(parts)


def unreported(categories: Sequence[str]) -> str:
    *first, last = (_UNREPORTED[category] for category in categories)
    return f"{', '.join(first)} and {last} are not reported" if first else f"{last} are not reported"

"""The rows of the tables of `stats`, gathered one span or one turn at a time."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from turntrace_analysis.measures.as_dict import milliseconds, usage_json
from turntrace_analysis.measures.causes import Without, duration_of
from turntrace_analysis.measures.model_time import first_token_at
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.spans import CATEGORIES, Call, Span
from turntrace_analysis.turn import Turn


def percentiles(values: Iterable[float], *percents: int) -> list[float]:
    """By nearest rank, so each is a value that really occurred."""
    ranked = sorted(values)
    return [ranked[math.ceil(len(ranked) * percent / 100) - 1] if ranked else 0 for percent in percents]


class Group:
    """The spans of one tool, hook, model or subagent. Its usage is that of the model calls in or beneath them."""

    def __init__(self) -> None:
        self.durations = array("d")
        self.errors = 0
        self.usage = Usage()

    def add(self, duration: int, usage: Usage | None, has_failed: bool) -> None:
        self.durations.append(duration)
        if has_failed:
            self.errors += 1
        if usage is not None:
            self.usage.add(usage)

    def merge(self, other: Self) -> None:
        self.durations += other.durations
        self.errors += other.errors
        self.usage.add(other.usage)

    def percentiles(self, *percents: int) -> list[float]:
        return percentiles(self.durations, *percents)

    def to_dict(self) -> dict[str, Any]:
        p50, p95 = self.percentiles(50, 95)
        return {
            "count": len(self.durations),
            "total_ms": milliseconds(math.fsum(self.durations)),
            "p50_ms": milliseconds(p50),
            "p95_ms": milliseconds(p95),
            "errors": self.errors,
            "usage": usage_json(self.usage),
        }


class ModelGroup(Group):
    def __init__(self) -> None:
        super().__init__()
        self.first_tokens = array("d")
        self.generated = 0
        """The output tokens of the calls that succeeded, which took `generating` nanoseconds."""
        self.generating = 0

    def add_call(self, request: Span, call: Call, usage: Usage, has_failed: bool) -> None:
        if call.is_total:  # an agent's time is not the model's
            self.usage.add(usage)
            return
        self.add(request.end - request.start, usage, has_failed)
        since = call.last_attempt_at or request.start
        if call.first_token_at is not None and (first_token := first_token_at(request)):
            self.first_tokens.append(max(0, first_token - since))
            since = first_token
        if call.output_tokens and request.outcome == "completed" and request.end > since:
            self.generated += call.output_tokens
            self.generating += request.end - since

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.first_tokens += other.first_tokens
        self.generated += other.generated
        self.generating += other.generating

    def to_dict(self) -> dict[str, Any]:
        p50, p95 = map(milliseconds, percentiles(self.first_tokens, 50, 95))
        return super().to_dict() | {
            "cache_hit_rate": cache_hit_rate(self.usage),
            "first_token_p50_ms": p50 if self.first_tokens else None,
            "first_token_p95_ms": p95 if self.first_tokens else None,
            "tokens_per_second": round(self.generated / self.generating * 1e9, 3) if self.generating else None,
        }


def cache_hit_rate(usage: Usage) -> float | None:
    """The share of the input tokens that was read from the cache, over the calls that say."""
    return round(usage.cache_read_tokens / usage.input_with_cache_count, 6) if usage.input_with_cache_count else None


class TurnGroup(Group):
    """Some turns. Linked subagents count in the time and the usage, and strays in the usage only."""

    def __init__(self) -> None:
        super().__init__()
        self.time: Counter[str] = Counter(dict.fromkeys(CATEGORIES, 0))

    def add_turn(self, turn: Turn, without: Without) -> None:
        self.usage.add(turn.usage)
        if turn.stray:
            return
        for category, nanos in turn.split.by_category.items():
            if category != without:
                self.time[category] += nanos
        if not turn.invoker_ids:
            self.add(duration_of(turn, without), None, turn.root.has_failed)

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.time.update(other.time)

    @property
    def time_in_order(self) -> dict[str, int]:
        """The five categories, then the custom ones by name, whatever order the input had."""
        return {name: self.time[name] for name in (*CATEGORIES, *sorted(self.time.keys() - CATEGORIES))}

    def to_dict(self) -> dict[str, Any]:
        p50, p95 = self.percentiles(50, 95)
        return {
            "turns": len(self.durations),
            "errors": self.errors,
            "p50_ms": milliseconds(p50),
            "p95_ms": milliseconds(p95),
            "duration_ms": milliseconds(self.time.total()),
            "time_ms": {name: milliseconds(nanos) for name, nanos in self.time_in_order.items()},
            "usage": usage_json(self.usage),
        }

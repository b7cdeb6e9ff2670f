"""Where the facts stand among a span's attributes.

Most spans of an input have one of a few lists of keys, so the dialects' tables are searched once for each list.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from turntrace_llm.pricing import COUNTS, TOTALS

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.spans import AGENT, BUILT_IN, FOREIGN, UNCOUNTED, WORKFLOW, category_of
from turntrace_analysis.tree.registry import installed

TypeTable = Mapping[str, str] | Callable[[str], str | None]

_NAMED_BY = {
    "llm_request": ("model", "response_model"),
    "tool": ("tool",),
    "tool.blocked_on_user": ("tool",),
    "tool.execution": ("tool",),
    "hook": ("hook_event",),
    "interaction": ("agent",),
    "subagent": ("agent",),
    AGENT: ("agent",),
    WORKFLOW: ("agent",),
}
_AMOUNTS = frozenset({*COUNTS, "uncached_input_tokens", "cost_usd"})
_BILLING = (
    *(name for name in COUNTS if name not in TOTALS),
    *("response_model", "host", "operation", "service_tier", "speed"),
    *("billed_parts", "reported_cost_usd", "cost_source", "cost_incomplete"),
)
_TIMING = frozenset(
    {"failed_attempts", "retry_seconds", "time_to_first_token", "time_to_first_token_ms", "time_to_first_chunk"}
)
# The marks of turntrace's own recording format, and the field of a span that each sets.
_FLAGS = {"*.span.ttl_expired": "swept", "turntrace.background": "background", "turntrace.inferred": "inferred"}


class Layout:
    """For the spans of one producer and type that have the same keys."""

    def __init__(self, keys: tuple[str, ...], producer: Dialect | None, typed_by: Dialect | None, type: str) -> None:
        if producer and typed_by and typed_by.priority > producer.priority:
            producer = None
        self.type, self.category = type, category_of(type)
        self.dialect = producer or typed_by
        own = list(dict.fromkeys(filter(None, (producer, typed_by))))
        self.revisers = frozenset(dialect for dialect in own if dialect.revise)
        dialects = own + [dialect for dialect in installed() if dialect.is_convention and dialect not in own]

        self.positions = positions = _positions(keys, dialects, type)
        self.name = [positions[fact] for fact in _NAMED_BY.get(type, ()) if fact in positions]
        if type not in BUILT_IN:
            self.name = [at for at, key in enumerate(keys) if f".{type}." in key]
        self.hook_name = positions.get("hook_name") if type == "hook" else None

        has_counts = not positions.keys().isdisjoint(("input_tokens", "output_tokens"))
        self.has_call = type == "llm_request" or (has_counts and type not in UNCOUNTED)
        self.counts = [positions.get(name) for name in TOTALS]
        self.billing = [(name, positions[name], name in COUNTS) for name in _BILLING if name in positions]
        self.has_timing = not _TIMING.isdisjoint(positions)

        self.outcomes = [
            (at, table, dialect is producer)
            for dialect in (dialects if type not in FOREIGN else ())
            for pattern, table in dialect.outcomes.items()
            for at, key in enumerate(keys)
            if fnmatchcase(key, pattern) and (type in BUILT_IN or "." in key)
        ]
        """A position, what its values mean, and whether it is the producer's own word."""
        self.flags = [(field, at) for key, field in _FLAGS.items() if (at := _find(keys, [key])) is not None]
        self.resumes = _find(keys, ["turntrace.resumes"])
        self.is_ordinary = not self.outcomes and not self.flags and self.resumes is None


def _positions(keys: tuple[str, ...], dialects: list[Dialect], type: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for dialect in dialects:
        for fact, patterns in dialect.keys.items():
            if fact in _AMOUNTS and type != "llm_request":
                # On another span, a bare `input_tokens` could mean anything, and `*.cost_usd` would match a roll-up.
                patterns = [pattern for pattern in patterns if "." in pattern and "*" not in pattern]
            if fact not in positions and (at := _find(keys, patterns)) is not None:
                positions[fact] = at
    return positions


def _find(keys: tuple[str, ...], patterns: Iterable[str]) -> int | None:
    for pattern in patterns:
        if pattern in keys:
            return keys.index(pattern)
        if "*" in pattern and (found := [key for key in keys if fnmatchcase(key, pattern)]):
            return keys.index(min(found, key=len))
    return None


class Layouts(dict[tuple[Dialect | None, str], Layout]):
    """For the spans of one producer that have the same keys: their layouts, by who gave which type."""

    def __init__(self, producer: Dialect | None, *keys: str) -> None:
        self._producer, self._keys = producer, keys
        self.sources_of_type: list[tuple[Dialect, int | None, TypeTable]] = []
        """In the order in which they are asked. Without a position, it is the span's name that the dialect reads."""
        for dialect in installed():
            if dialect.is_convention or dialect is producer:
                for key, table in dialect.types_by_attribute.items():
                    if key in keys:
                        self.sources_of_type.append((dialect, keys.index(key), table))
                if dialect.types:
                    self.sources_of_type.append((dialect, None, {}))

    def __missing__(self, typing: tuple[Dialect | None, str]) -> Layout:
        return self.setdefault(typing, Layout(self._keys, self._producer, *typing))


layouts_for = functools.lru_cache(maxsize=4096)(Layouts)

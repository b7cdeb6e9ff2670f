"""Where the facts stand among a span's attributes.

Most spans of an input have one of a few lists of keys, so the dialects' tables are searched once for each list.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from operator import itemgetter

import msgspec
from turntrace_export.otlp import Attribute

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.facts import BILLING, OTHER_COUNTS, TIMING, TOTALS
from turntrace_analysis.spans import AGENT, BUILT_IN, FOREIGN, UNCOUNTED, UNTYPED, WORKFLOW, category_of
from turntrace_analysis.tree.registry import installed, producer_of, type_by_name
from turntrace_analysis.tree.values import text_at

_CACHED = 4096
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
_AMOUNTS = frozenset({*TOTALS, *OTHER_COUNTS, "uncached_input_tokens", "cost_usd"})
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
        self.revisers = [dialect for dialect in own if dialect.revise]
        dialects = own + [dialect for dialect in installed() if dialect.is_convention and dialect not in own]

        self.positions = positions = _positions(keys, dialects, type)
        self.name = [positions[fact] for fact in _NAMED_BY.get(type, ()) if fact in positions]
        if type not in BUILT_IN:
            self.name = [at for at, key in enumerate(keys) if f".{type}." in key]
        self.hook_name = positions.get("hook_name") if type == "hook" else None

        has_counts = not positions.keys().isdisjoint(("input_tokens", "output_tokens"))
        self.has_call = type == "llm_request" or (has_counts and type not in UNCOUNTED)
        self.counts = [positions.get(name) for name in TOTALS]
        self.billing = {name: positions[name] for name in BILLING if name in positions}
        self.timing = {name: positions[name] for name in TIMING if name in positions}
        self.cost, self.provider = positions.get("cost_usd"), positions.get("provider")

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


_layout = functools.lru_cache(maxsize=_CACHED)(Layout)


class _Seen(msgspec.Struct):
    keys: list[str]
    deciding_in: Callable[[list[Attribute]], object]
    """Picks the attributes that can give a type."""
    deciding: object
    layout: Layout


class Source:
    """The spans of one service and scope. Most are laid out like the last one with that name and as many attributes."""

    def __init__(self, service: str, scope: str) -> None:
        self._service, self._scope = service, scope
        self._last: dict[tuple[str, int], _Seen] = {}

    def layout(self, span_name: str, attributes: list[Attribute]) -> Layout:
        keys = [attribute.key for attribute in attributes]
        seen = self._last.get((span_name, len(keys)))
        if seen is not None and keys == seen.keys and seen.deciding_in(attributes) == seen.deciding:
            return seen.layout
        if len(self._last) > _CACHED:
            self._last.clear()
        seen = self._last[span_name, len(keys)] = self._work_out(span_name, keys, attributes)
        return seen.layout

    def _work_out(self, span_name: str, keys: list[str], attributes: list[Attribute]) -> _Seen:
        producer = producer_of(self._service, self._scope, span_name)
        typed_by, span_type, positions = None, None, []
        for dialect in _asked(producer):
            for key, table in dialect.types_by_attribute.items():
                if not span_type and key in keys:
                    positions.append(keys.index(key))
                    if value := text_at(attributes, positions[-1]):
                        span_type = table(value) if callable(table) else table.get(value.lower())
            if span_type := span_type or (type_by_name(dialect, span_name) if dialect.types else None):
                typed_by = dialect
                break
        deciding_in: Callable[[list[Attribute]], object] = itemgetter(*positions) if positions else len
        layout = _layout(tuple(keys), producer, typed_by, sys.intern(span_type or UNTYPED))
        return _Seen(keys, deciding_in, deciding_in(attributes), layout)


@functools.cache
def _asked(producer: Dialect | None) -> list[Dialect]:
    return [dialect for dialect in installed() if dialect.is_convention or dialect is producer]


source_for = functools.lru_cache(maxsize=256)(Source)

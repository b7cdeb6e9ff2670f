"""What one producer's records mean. Dialects are found in the entry-point group `turntrace.dialects`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from turntrace_analysis.dialect_base import DialectBase
from turntrace_analysis.draft import Draft
from turntrace_analysis.facts import FACTS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dialect(DialectBase):
    """A declaration. Patterns are globs, in which case matters.

    With `scopes`, `services` or `span_names` it is one producer's, and is asked first about the records that match any
    of them. Without, it is a convention, which any span may follow, and is asked after the span's producer.
    """

    types_by_attribute: Mapping[str, Mapping[str, str] | Callable[[str], str | None]] = field(default_factory=dict)
    """For a key, the type that each of its values gives a span. A table is looked up in lower case."""
    types: Mapping[str, str] = field(default_factory=dict)
    """For a pattern of span names, their type. The first match counts, if no attribute has decided."""
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each of `FACTS`, the keys or patterns that can hold it, best first."""
    outcomes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a key or a pattern, the outcome that each of its values, in lower case, gives a span."""

    group_by: Sequence[str] = ()
    """Keys of a record or its resource. A producer's traces and log records that share a value are read together."""
    priority: int = 0
    """The dialect with the higher number is asked first."""

    revise: Callable[[Draft], None] | None = None
    """Changes what a table cannot. It gets each trace that has a record of this dialect, before the general rules."""
    safe_facts: Callable[[str, dict[str, Any], str], Mapping[str, Any]] | None = None
    """Picks facts out of content, before `listen` withholds that. It gets a record's name, its attributes, and its
    status message or body, and returns attributes to add. Their keys should begin with `turntrace.fact.`."""

    def __post_init__(self) -> None:
        if unknown := self.keys.keys() - FACTS:
            raise ValueError(f"the dialect {self.name!r} has keys for {min(unknown)!r}, which is not one of FACTS")
        lists = (self.scopes, self.services, self.span_names, self.unreported, self.group_by, *self.keys.values())
        for each in lists:
            if isinstance(each, str):
                raise TypeError(f"the dialect {self.name!r} has the text {each!r} where it needs a list of texts")

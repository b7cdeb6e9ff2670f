"""What one producer's records mean. Dialects are found in the entry-point group `turntrace.dialects`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from turntrace_analysis.facts import FACTS

if TYPE_CHECKING:
    from turntrace_analysis.draft import Draft


@dataclass(frozen=True, eq=False)
class Dialect:
    """A declaration. Patterns are globs, in which case matters.

    With `scopes`, `services` or `span_names` it is one producer's, and is asked first about the records that match any
    of them. Without, it is a convention, which any span may follow, and is asked after the span's producer.
    """

    name: str
    _: KW_ONLY
    scopes: Sequence[str] = ()
    """Patterns for the name of the instrumentation scope."""
    services: Sequence[str] = ()
    """Patterns for the resource's `service.name`."""
    span_names: Sequence[str] = ()
    """Patterns for the name of a span or a log record."""

    types_by_attribute: Mapping[str, Mapping[str, str] | Callable[[str], str | None]] = field(default_factory=dict)
    """For a key, the type that each of its values gives a span. A table is looked up in lower case."""
    types: Mapping[str, str] = field(default_factory=dict)
    """For a pattern of span names, their type. The first match counts, if no attribute has decided."""
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each of `FACTS`, the keys or patterns that can hold it, best first."""
    outcomes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a key or a pattern, the outcome that each of its values, in lower case, gives a span."""

    unreported: Sequence[str] = ("user", "hook")
    """The categories of time for which this producer writes no spans."""
    exact: bool = False
    """Whether its spans always stand under the span that they ran in, so that none need be placed by time."""
    group_by: Sequence[str] = ()
    """Keys of a record or its resource. A producer's traces and log records that share a value are read together."""
    priority: int = 0
    """The dialect with the higher number is asked first."""

    revise: "Callable[[Draft], None] | None" = None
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

    @property
    def is_convention(self) -> bool:
        return not (self.scopes or self.services or self.span_names)

    def __repr__(self) -> str:
        return f"<dialect {self.name}>"

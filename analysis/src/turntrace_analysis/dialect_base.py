"""As much of a dialect as a span needs to know. The rest refers to spans, and is in `dialect`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True, eq=False, repr=False)
class DialectBase:
    name: str
    _: KW_ONLY
    scopes: Sequence[str] = ()
    """Patterns for the name of the instrumentation scope."""
    services: Sequence[str] = ()
    """Patterns for the resource's `service.name`."""
    span_names: Sequence[str] = ()
    """Patterns for the name of a span or a log record."""

    unreported: Sequence[str] = ("user", "hook")
    """The categories of time for which this producer writes no spans."""
    exact: bool = False
    """Whether its spans always stand under the span that they ran in, so that none need be placed by time."""

    @property
    def is_convention(self) -> bool:
        return not (self.scopes or self.services or self.span_names)

    def __repr__(self) -> str:
        return f"<dialect {self.name}>"

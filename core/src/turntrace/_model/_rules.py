"""What a plugin declares about a span type."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry.trace import SpanKind

TURN = "interaction"

DECLARED: dict[str, TypeRules] = {}
"""The first type that was made under each name. Settings and pause tokens know a type only by its name."""


@dataclass(slots=True, eq=False)
class TypeRules:
    """A `SpanType`, less the ability to make spans. A type named `a.b` is off whenever `a` is."""

    name: str
    parents: tuple[str, ...] = ()
    """The parent is the nearest enclosing span of one of these types, else the nearest of any."""
    phase: int = 1
    leaf: bool = False
    """It is never chosen as a parent, unless it is passed as `parent=`."""
    scope: bool = False
    """It stops every search for a parent, stays the parent of late work, and receives the totals."""
    linked: bool = False
    """It starts a trace of its own, with a link to the span that would have been its parent."""
    ttl_seconds: float | str = "ttl_seconds"
    """A number, or the name of the setting that holds one."""
    fields: type | None = None
    """A TypedDict, whose items may be `Annotated` with a `Field`. Without one, any field is taken."""
    identity: tuple[str, ...] = ()
    """The fields that outlive a pause. The first completes the span's name under `conventions="genai"`."""
    hands_down: tuple[str, ...] = ()
    """The attributes that every descendant gets too."""
    operation: str | None = None
    kind: SpanKind = SpanKind.INTERNAL
    prepare: Callable[[Any], None] | None = None
    """Called with each span once its parent is known, before the SDK and the plugins hear of it."""
    conclude: Callable[[Any], None] | None = None
    """Called with each span as it ends, before the plugins are."""
    event: str | None = None
    """The log record `NS.<event>` is emitted for each span, even while the type is off."""
    resume_as: Callable[[Mapping[str, Any]], TypeRules] | None = None
    """Where several types share a name: given a paused span's identity, returns the one that it had."""

    def __post_init__(self) -> None:
        parents: Iterable[str] = self.parents
        self.parents = (parents,) if isinstance(parents, str) else tuple(parents)
        DECLARED.setdefault(self.name, self)

"""Span types, as plugins declare them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import SpanKind

from ._plan import Plan
from ._span import Span

DECLARED: dict[str, SpanType] = {}


@dataclass(eq=False, slots=True)
class SpanType:
    """A kind of span. Call it to make one. A type named `a.b` is off whenever `a` is."""

    name: str
    parents: tuple[str, ...] = ()
    """The parent is the nearest enclosing span of one of these types, else the nearest of any."""
    phase: int = 1
    leaf: bool = False
    """Adopts no turntrace span from context."""
    scope: bool = False
    """Stops every search for a parent, keeps late work, and receives the roll-ups."""
    linked: bool = False
    """Starts a trace of its own, with a link to the span that would have been its parent."""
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
    prepare: Callable[[Span], None] | None = None
    """Called for each span once its parent is known, before the SDK and the plugins hear of it."""
    conclude: Callable[[Span], None] | None = None
    """Called for each span as it ends, before the plugins are."""
    ready: Callable[[], bool] | None = None
    """False while `conclude` would have to wait. Spans that have a parent are then concluded in the background."""
    event: str | None = None
    """Emit the log record `NS.<event>` for each span, even while the type is off."""
    plan: Plan | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.parents = (self.parents,) if isinstance(self.parents, str) else self.parents
        DECLARED.setdefault(self.name, self)

    def __call__(self, *, parent: Span | None = None, **fields: Any) -> Span:
        return Span(self, fields, parent)

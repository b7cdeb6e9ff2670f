"""Span types, as plugins declare them."""

from typing import Any

from .._model._rules import TypeRules
from ._span import Span


class SpanType(TypeRules):
    """A kind of span. Call it to make one."""

    __slots__ = ()

    def __call__(self, *, parent: Span | None = None, **fields: Any) -> Span:
        return Span(self, fields, parent)

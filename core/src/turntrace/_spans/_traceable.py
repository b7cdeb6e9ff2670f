"""What streams and decorators need of a span."""

from typing import Any, Protocol, Self

from .._context import Context


class Traceable(Protocol):
    state: dict[Any, Any]
    has_streamed: bool

    @property
    def is_traced(self) -> bool: ...

    @property
    def is_entered(self) -> bool: ...

    def start(self) -> Self: ...

    def context_inside(self) -> Context: ...

    def mark_item(self) -> None: ...

    def end_with(self, exception: BaseException | None) -> None: ...

    def end_as_dropped(self) -> None: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None: ...

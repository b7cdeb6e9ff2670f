"""Iterators that run inside a span."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from . import _lifecycle
from ._context import get_context, put_context

if TYPE_CHECKING:
    from ._span import Span

T = TypeVar("T")


class _Producer:
    def __init__(self, span: Span, source: Any) -> None:
        self._span = span
        self._source = source
        # Kept between items, so that the producer's own spans stay current for it and for nobody else.
        self._inside = span._context()

    def _note_item(self) -> None:
        span = self._span
        span._streamed = True  # the sweeper reads the clock for us, and clears this
        if span.first_item_time is None and span._plan:
            span.first_item_time = span._plan.config.clock()

    def _end(self, exception: BaseException) -> None:
        if self._span._before is None:  # inside its own `with`, the block ends it
            self._span.end_with(None if isinstance(exception, StopIteration | StopAsyncIteration) else exception)

    def __del__(self) -> None:
        if not self._span.outcome and self._span._before is None:
            _lifecycle.close(self._span, "cancelled", None, later=True)


class Stream(_Producer, Generic[T]):
    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self, step: Callable[[Any], Any] = next) -> T:
        outside = get_context()
        put_context(self._inside)
        try:
            item: T = step(self._source)
            self._inside = get_context()
        except BaseException as exception:
            self._end(exception)
            raise
        finally:
            put_context(outside)
        if not self._span._streamed:
            self._note_item()
        return item

    def send(self, value: Any) -> T:
        return self.__next__(lambda source: source.send(value))

    def throw(self, *exception: Any) -> T:
        return self.__next__(lambda source: source.throw(*exception))

    def close(self) -> None:
        def close(source: Any) -> None:
            if hasattr(source, "close"):
                source.close()
            raise _Closed

        with suppress(_Closed):
            self.__next__(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()


class AsyncStream(_Producer, Generic[T]):
    def __aiter__(self) -> AsyncIterator[T]:
        return self

    async def __anext__(self, step: Callable[[Any], Awaitable[Any]] = anext) -> T:
        outside = get_context()
        put_context(self._inside)
        try:
            item: T = await step(self._source)
            self._inside = get_context()
        except BaseException as exception:
            if type(exception) is not GeneratorExit:  # that one is thrown from someone else's context
                put_context(outside)
            self._end(exception)
            raise
        put_context(outside)
        if not self._span._streamed:
            self._note_item()
        return item

    async def asend(self, value: Any) -> T:
        return await self.__anext__(lambda source: source.asend(value))

    async def athrow(self, *exception: Any) -> T:
        return await self.__anext__(lambda source: source.athrow(*exception))

    async def aclose(self) -> None:
        async def close(source: Any) -> None:
            if hasattr(source, "aclose"):
                await source.aclose()
            raise _Closed

        with suppress(_Closed):
            await self.__anext__(close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.aclose()


class _Closed(GeneratorExit):
    """Takes a closed stream down the path of any other that stops early."""

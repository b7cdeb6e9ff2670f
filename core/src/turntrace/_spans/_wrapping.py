"""Functions that run inside a span."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from types import CoroutineType
from typing import TYPE_CHECKING, Any, TypeVar

from ._context import run_in
from ._streams import stream

if TYPE_CHECKING:
    from ._span import Span

F = TypeVar("F", bound=Callable[..., Any])


def run(span: Span, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        result = run_in(span._context(), function, *args, **kwargs)
    except BaseException as exception:
        span.end_with(exception)
        raise
    if span._plan and type(result) in (CoroutineType, _Running):
        return _Running(span, result)
    span.end_with(None)
    return result


class _Running(Coroutine[Any, Any, Any]):
    """A coroutine, driven step by step inside a span.

    An `async def` wrapper would not do: a task that is cancelled before its first step never enters one.
    """

    def __init__(self, span: Span, coroutine: Any) -> None:
        self._coroutine = coroutine
        self._steps = stream(span, coroutine.__await__(), has_items=False)

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._steps

    def send(self, value: Any) -> Any:
        return self._steps.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._steps.throw(*exception)

    def close(self) -> None:
        self._steps.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._coroutine, name)  # event loops and debuggers read `cr_frame` and its kin


def decorate(make_span: Callable[[], Span], function: F) -> F:
    """The wrapper is of the function's own kind, since frameworks look at that."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return run(make_span().start(), function, args, kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with make_span():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        source = function(*args, **kwargs)
        return (yield from make_span().stream(source))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        source = function(*args, **kwargs)
        items = make_span().stream(source)
        step = items.asend(None)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = items.asend((yield item))
            except GeneratorExit:
                await items.aclose()
                raise
            except BaseException as exception:
                step = items.athrow(exception)

    wrapper: Any = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return functools.wraps(function)(wrapper)  # type: ignore[return-value]

"""Functions that run inside a span.

A wrapper calls its function directly, so that a recursion costs only one frame of ours a level. It reaches the context
through the module, so that cloudpickle can send it to another process.
"""

import functools
import inspect
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any

from .. import _context
from . import _streams
from ._traceable import Traceable


def decorate[F: Callable[..., Any]](make_span: Callable[[], Traceable], function: F) -> F:
    """The wrapper is of the function's own kind, since frameworks look at that."""

    def open_stream(*args: Any, **kwargs: Any) -> _streams.Stream:
        source = function(*args, **kwargs)
        return _streams.Stream(make_span().start(), source)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with make_span():
            return await function(*args, **kwargs)

    wrapper: Any
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = _streams.generator_function(open_stream)
    elif inspect.isasyncgenfunction(function):
        wrapper = _streams.async_generator_function(open_stream)
    else:
        wrapper = calling(make_span, function)
    return functools.wraps(function)(wrapper)  # type: ignore[return-value]


def calling(make_span: Callable[[], Traceable], function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls this one inside a span. If that returns a coroutine, the span lasts until it is done."""

    def call(*args: Any, **kwargs: Any) -> Any:
        span = make_span().start()
        outside = _context.get_context()
        try:
            _context.set_context(span.context_inside())
            result = function(*args, **kwargs)
        except BaseException as exception:
            _context.set_context(outside)
            span.end_with(exception)
            raise
        _context.set_context(outside)
        if span.is_traced and type(result) in (types.CoroutineType, TracedCoroutine):
            return TracedCoroutine(span, result)
        span.end_with(None)
        return result

    return call


class TracedCoroutine(Coroutine[Any, Any, Any]):
    """A coroutine, driven step by step inside a span.

    An `async def` wrapper would not do: a task that is cancelled before its first step never enters one.
    """

    def __init__(self, span: Traceable, coroutine: Any) -> None:
        self._coroutine = coroutine
        self._steps = _streams.wrap(span, coroutine.__await__(), has_items=False)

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

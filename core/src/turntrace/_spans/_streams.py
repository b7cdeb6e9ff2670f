"""Iterators that run inside a span. They are generators, since nothing else passes an item on as cheaply."""

import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

from .. import _context
from ._traceable import Traceable


@dataclass(slots=True)
class Stream:
    span: Traceable
    source: Any
    is_primed: bool = False
    """Its generator is run up to a first, empty `yield` at once, so that it notices being closed unread."""
    has_items: bool = True
    """The steps of a coroutine are no items."""
    reader: weakref.ref[Any] | None = None
    """The generator that was handed out, if it is watched."""

    @property
    def is_dropped(self) -> bool:
        """The reader has let go of it. It then leaves its source alone: the caller may still need that."""
        return self.reader is not None and self.reader() is None

    def end(self, exception: BaseException | None) -> None:
        if not self.span.is_entered:  # inside its own `with`, the block ends the span
            self.span.end_with(exception)


def generator_function(open_stream: Callable[..., Stream]) -> Callable[..., Generator[Any, Any, Any]]:
    """A generator function that passes on the items of the stream that `open_stream` makes of its arguments.

    A decorator returns this very function, so that a recursive generator costs only one more frame a level.
    """

    def pass_on(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        stream = open_stream(*args, **kwargs)
        span, source, get_context, set_context = stream.span, stream.source, _context.get_context, _context.set_context
        marks_items = span.is_traced and stream.has_items
        # `inside` is kept between items, so that the producer's own spans stay current for it and for nobody else.
        inside, item, has_item = span.context_inside(), None, stream.is_primed
        step: Any = next
        while True:
            if has_item:
                try:
                    sent = yield item
                    step = next if sent is None else methodcaller("send", sent)
                except BaseException as thrown:
                    if stream.is_dropped:
                        raise
                    step = partial(_throw, thrown)
            outside = get_context()
            try:
                set_context(inside)
                item, has_item = step(source), True
                inside = get_context()
            except StopIteration as stop:
                stream.end(None)
                return stop.value
            except BaseException as exception:
                stream.end(exception)
                raise
            finally:
                set_context(outside)
            if marks_items and not span.has_streamed:
                span.mark_item()

    return pass_on


def async_generator_function(open_stream: Callable[..., Stream]) -> Callable[..., AsyncGenerator[Any, Any]]:
    """The same for an async generator."""

    async def pass_on(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        stream = open_stream(*args, **kwargs)
        span, source, get_context, set_context = stream.span, stream.source, _context.get_context, _context.set_context
        marks_items, reader = span.is_traced, stream.reader
        inside, item, has_item = span.context_inside(), None, stream.is_primed
        step: Any = anext
        while True:
            if has_item:
                try:
                    sent = yield item
                    step = anext if sent is None else methodcaller("asend", sent)
                except BaseException as thrown:
                    if stream.is_dropped:
                        raise
                    step = partial(_async_throw, thrown)
            outside = get_context()
            try:
                set_context(inside)
                item, has_item = await step(source), True
                inside = get_context()
            except StopAsyncIteration:
                stream.end(None)
                return
            except BaseException as exception:
                stream.end(exception)
                raise
            finally:
                if reader is None or reader() is not None:  # else this runs in whichever context dropped it
                    set_context(outside)
            if marks_items and not span.has_streamed:
                span.mark_item()

    return pass_on


_pass_on = generator_function(lambda stream: stream)
_async_pass_on = async_generator_function(lambda stream: stream)


def wrap(span: Traceable, source: Iterator[Any], *, has_items: bool = True) -> Generator[Any, Any, Any]:
    stream = Stream(span, source, is_primed=True, has_items=has_items)
    generator = _pass_on(stream)
    _cancel_when_dropped(stream, generator)
    next(generator)
    return generator


def wrap_async(span: Traceable, source: AsyncIterator[Any]) -> AsyncGenerator[Any, Any]:
    stream = Stream(span, source, is_primed=True)
    generator = _async_pass_on(stream)
    _cancel_when_dropped(stream, generator)
    with suppress(StopIteration):
        generator.asend(None).send(None)
    return generator


def _throw(thrown: BaseException, source: Any) -> Any:
    if isinstance(thrown, GeneratorExit) and hasattr(source, "close"):
        source.close()
    elif hasattr(source, "throw"):
        return source.throw(thrown)
    raise thrown


async def _async_throw(thrown: BaseException, source: Any) -> Any:
    if isinstance(thrown, GeneratorExit) and hasattr(source, "aclose"):
        await source.aclose()
    elif hasattr(source, "athrow"):
        return await source.athrow(thrown)
    raise thrown


def _cancel_when_dropped(stream: Stream, generator: object) -> None:
    span, key = stream.span, object()

    def on_drop(_: object) -> None:
        del span.state[key]
        if not span.is_entered:
            span.end_as_dropped()

    # The span holds the weak reference too, because one that only the garbage holds gets no callback.
    stream.reader = span.state[key] = weakref.ref(generator, on_drop)

"""Iterators that run inside a span. They are generators, since nothing else passes an item on as cheaply."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from . import _ending
from ._context import get_context, put_context

if TYPE_CHECKING:
    from ._span import Span


def stream(span: Span, source: Iterator[Any], *, has_items: bool = True) -> Generator[Any, Any, Any]:
    held: list[object] = []
    generator = _pump(span, source, held, has_items)
    _watch(span, generator, held)
    next(generator)  # up to its first `yield`, so that it notices being closed unread
    return generator


def async_stream(span: Span, source: AsyncIterator[Any]) -> AsyncGenerator[Any, Any]:
    held: list[object] = []
    generator = _async_pump(span, source, held)
    _watch(span, generator, held)
    with suppress(StopIteration):
        generator.asend(None).send(None)
    return generator


def _pump(span: Span, source: Any, held: list[object], has_items: bool) -> Generator[Any, Any, Any]:
    # `inside` is kept between items, so that the producer's own spans stay current for it and for nobody else.
    inside, item = span._context(), None
    while True:
        try:
            sent = yield item
            step: Any = next if sent is None else methodcaller("send", sent)
        except BaseException as thrown:
            if not held:
                raise
            step = partial(_throw, thrown)
        outside = get_context()
        put_context(inside)
        try:
            item = step(source)
            inside = get_context()
        except StopIteration as stop:
            _end(span, None)
            return stop.value
        except BaseException as exception:
            _end(span, exception)
            raise
        finally:
            put_context(outside)
        if not span._streamed and has_items:
            _note_item(span)


async def _async_pump(span: Span, source: Any, held: list[object]) -> AsyncGenerator[Any, Any]:
    inside, item = span._context(), None
    while True:
        try:
            sent = yield item
            step: Any = anext if sent is None else methodcaller("asend", sent)
        except BaseException as thrown:
            if not held:
                raise
            step = partial(_async_throw, thrown)
        outside = get_context()
        put_context(inside)
        try:
            item = await step(source)
            inside = get_context()
        except StopAsyncIteration:
            _end(span, None)
            return
        except BaseException as exception:
            _end(span, exception)
            raise
        finally:
            if held:  # else this runs in whichever context dropped it
                put_context(outside)
        if not span._streamed:
            _note_item(span)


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


def _note_item(span: Span) -> None:
    span._streamed = True  # the sweeper reads the clock for us, and clears this
    if span.first_item_time is None and span._plan:
        span.first_item_time = span._plan.config.clock()


def _end(span: Span, exception: BaseException | None) -> None:
    if span._before is None:  # inside its own `with`, the block ends it
        span.end_with(exception)


def _watch(span: Span, generator: object, held: list[object]) -> None:
    """Empty `held` when the generator is dropped. It then leaves its source alone: the caller may still need that."""

    def dropped(reference: object) -> None:
        held.clear()
        if not span.outcome and span._before is None:
            _ending.close(span, "cancelled", None, later=True)

    held.append(weakref.ref(generator, dropped))
    span.state[_watch] = held  # a reference that only the garbage holds gets no callback

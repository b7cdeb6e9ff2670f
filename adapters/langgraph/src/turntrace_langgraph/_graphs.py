"""A graph's stream, run inside its span."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing
from typing import Any

from langgraph.pregel import Pregel
from turntrace_adapterkit.patching import Function, Patch

from ._adapter import adapter
from ._events import Events
from ._generators import advance
from ._invocation import Invocation
from ._middleware import trace_hook_nodes


def _traced_by(traced: Function) -> Callable[[Function], Function]:
    def wrap(original: Function) -> Function:
        def stream(graph: Any, /, *args: Any, **kwargs: Any) -> Any:
            return traced(original, graph, *args, **kwargs) if adapter.on else original(graph, *args, **kwargs)

        return stream

    return wrap


@adapter.guarded
def _prepare(graph: Any, input: Any, config: Any) -> Invocation:
    trace_hook_nodes(graph)
    return Invocation(graph, input, config)


# Apps stop reading at the chunk that tells of a pause, or resume from inside their loop. So once a run has nothing left
# to do but stop, its last chunks are held back until the pause has been saved.


def _stream(original: Function, graph: Any, /, input: Any, config: Any = None, **rest: Any) -> Iterator[Any]:
    invocation = _prepare(graph, input, config)
    span = invocation and invocation.begin(invocation.thread.take() if invocation.may_resume else None)
    if not invocation or not span:
        yield from original(graph, input, config, **rest)
        return
    events = Events(invocation, graph)
    source = original(graph, input, events.added_to(config), **rest)
    last: list[Any] = []
    error = None
    try:
        while True:
            with span.activate():
                chunk = next(source, source)
            if chunk is source:
                break
            if last or events.is_stopping:
                last.append(chunk)
            else:
                yield chunk
    except BaseException as raised:
        error = raised
        source.close()
        raise
    finally:
        if pause := invocation.end(error):
            invocation.thread.keep(pause)
        if error is None or isinstance(error, Exception):
            yield from last


async def _astream(
    original: Function, graph: Any, /, input: Any, config: Any = None, **rest: Any
) -> AsyncIterator[Any]:
    invocation = _prepare(graph, input, config)
    span = invocation and invocation.begin(await invocation.thread.atake() if invocation.may_resume else None)
    if not invocation or not span:
        async with aclosing(original(graph, input, config, **rest)) as source:
            while (chunk := await advance(source)) is not source:
                yield chunk
        return
    events = Events(invocation, graph)
    source = original(graph, input, events.added_to(config), **rest)
    last: list[Any] = []
    error = None
    try:
        while True:
            with span.activate():
                chunk = await advance(source)
            if chunk is source:
                break
            if last or events.is_stopping:
                last.append(chunk)
            else:
                yield chunk
    except BaseException as raised:
        error = raised
        await source.aclose()
        raise
    finally:
        if pause := invocation.end(error):
            await invocation.thread.akeep(pause)
        if error is None or isinstance(error, Exception):  # a cancellation must not wait
            for chunk in last:
                yield chunk


# `invoke`, `batch` and `stream_events` all go through these.
PATCHES = [
    Patch(Pregel, "stream", _traced_by(_stream), parameters=("input", "config")),
    Patch(Pregel, "astream", _traced_by(_astream), parameters=("input", "config")),
]

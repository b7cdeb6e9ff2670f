"""A graph's stream, run inside its span."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing
from typing import Any

from turntrace_adapterkit import agent_span, agent_span_async

from ._adapter import adapter
from ._events import Events
from ._generators import advance
from ._middleware import trace_hooks
from ._run import Run
from ._tools import let_tool_finish


def stream(wrapped: Callable[..., Any], graph: Any, args: Any, kwargs: Any) -> Any:
    return _stream(wrapped, graph, *args, **kwargs) if adapter.on else wrapped(*args, **kwargs)


def astream(wrapped: Callable[..., Any], graph: Any, args: Any, kwargs: Any) -> Any:
    return _astream(wrapped, graph, *args, **kwargs) if adapter.on else wrapped(*args, **kwargs)


@adapter.guarded
def _prepare(graph: Any, input: Any, config: Any) -> tuple[Run, Events, Any]:
    trace_hooks(graph)
    run = Run(graph, input, config)
    events = Events(run, graph)
    return run, events, events.added_to(config)


# Apps stop reading at the chunk that tells of a pause, or resume from inside their loop. So once a run has nothing left
# to do but stop, its last chunks are held back until the pause has been saved.


def _stream(wrapped: Callable[..., Any], graph: Any, /, input: Any, config: Any = None, **rest: Any) -> Iterator[Any]:
    if not (prepared := _prepare(graph, input, config)):
        yield from wrapped(input, config, **rest)
        return
    run, events, config = prepared
    source = wrapped(input, config, **rest)
    span = run.begin(run.thread.take() if run.may_resume else None, agent_span(run.name, run.thread.id))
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
        if pause := run.end(error):
            run.thread.keep(pause)
        if error is None or isinstance(error, Exception):
            yield from last


async def _astream(
    wrapped: Callable[..., Any], graph: Any, /, input: Any, config: Any = None, **rest: Any
) -> AsyncIterator[Any]:
    if not (prepared := _prepare(graph, input, config)):
        async with aclosing(wrapped(input, config, **rest)) as source:
            while (chunk := await advance(source)) is not source:
                yield chunk
        return
    run, events, config = prepared
    source = wrapped(input, config, **rest)
    await let_tool_finish()
    fresh = await agent_span_async(run.name, run.thread.id)
    span = run.begin(await run.thread.atake() if run.may_resume else None, fresh)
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
        if pause := run.end(error):
            await run.thread.akeep(pause)
        if error is None or isinstance(error, Exception):  # a cancellation must not wait
            for chunk in last:
                yield chunk

"""A chain that is run outside any turn, and that has a model in it, is a turn.

The exception is a chain such as `prompt | model.bind_tools(...)`, which hands the model's tool calls to its caller. It
is one step of the app's own loop, and the whole loop is the turn.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.output_parsers import BaseLLMOutputParser
from langchain_core.runnables import Runnable, RunnableParallel, RunnableSequence
from turntrace import Span
from turntrace_adapterkit import Run, in_live_turn
from turntrace_adapterkit.patching import Function, Patch

from ._adapter import chain_adapter as adapter
from ._generators import advance
from ._run import label

# Where LangChain's runnables keep the runnables that they are made of.
_PARTS = ("first", "middle", "last", "steps__", "bound", "mapper", "runnable", "branches", "default")


@adapter.guarded
def _turn(chain: Any, config: Any) -> Span | None:
    if not adapter.on or in_live_turn():
        return None
    models = sum(1 for _ in _models_in(chain))
    if models == 0 or (models == 1 and _hands_back_tool_calls(chain)):
        return None
    config = config or {}
    given = config.get("configurable") or {}
    session = given.get("session_id") or given.get("thread_id")
    run = Run.begin(config.get("run_name") or chain.name or "chain", session and str(session))
    label(run, config)
    return run.span


def _models_in(part: Any) -> Iterator[BaseChatModel]:
    if isinstance(part, BaseChatModel):
        yield part
    elif isinstance(part, Runnable):
        yield from _models_in([getattr(part, "__dict__", {}).get(name) for name in _PARTS])
    elif isinstance(part, list | tuple | dict):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _models_in(inner)


def _hands_back_tool_calls(chain: Any) -> bool:
    steps = [step for step in getattr(chain, "steps", ()) if not isinstance(step, BaseLLMOutputParser)]
    return bool(steps) and "tools" in getattr(steps[-1], "kwargs", ())


def _invoke(original: Function) -> Function:
    def invoke(chain: Any, /, input: Any, config: Any = None, **rest: Any) -> Any:
        if (turn := _turn(chain, config)) is None:
            return original(chain, input, config, **rest)
        with turn:
            return original(chain, input, config, **rest)

    return invoke


def _ainvoke(original: Function) -> Function:
    async def ainvoke(chain: Any, /, input: Any, config: Any = None, **rest: Any) -> Any:
        if (turn := _turn(chain, config)) is None:
            return await original(chain, input, config, **rest)
        with turn:
            return await original(chain, input, config, **rest)

    return ainvoke


def _stream(original: Function) -> Function:
    def stream(chain: Any, /, input: Any, config: Any = None, **rest: Any) -> Iterator[Any]:
        chunks: Iterator[Any] = original(chain, input, config, **rest)
        turn = _turn(chain, config)
        yield from turn.stream(chunks) if turn else chunks

    return stream


def _astream(original: Function) -> Function:
    async def traced(chain: Any, chunks: AsyncIterator[Any], config: Any) -> AsyncIterator[Any]:
        turn = _turn(chain, config)
        source: Any = turn.stream(chunks) if turn else chunks
        async with aclosing(source):
            while (chunk := await advance(source)) is not source:
                yield chunk

    def astream(chain: Any, /, input: Any, config: Any = None, **rest: Any) -> Any:
        chunks = original(chain, input, config, **rest)
        return chunks if in_live_turn() or not adapter.on else traced(chain, chunks, config)

    return astream


PATCHES = [
    Patch(kind, name, wrap, parameters=("input", "config"))
    for kind in (RunnableSequence, RunnableParallel)
    for name, wrap in (("invoke", _invoke), ("ainvoke", _ainvoke), ("stream", _stream), ("astream", _astream))
]

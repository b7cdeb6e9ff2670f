"""An agent's run as a turn or a subagent. Every way to run an agent goes through `Agent.iter`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import turntrace
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import CombinedCapability
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.result import StreamedRunResult
from pydantic_graph import End
from turntrace_adapterkit.patching import Function, wrap_method

from ._blocks import start_run_span
from ._built_in import note_host
from ._content import as_messages, wants_content
from ._plugin import adapter
from ._run import Run, current_run, last_response


def install() -> None:
    wrap_method(Agent, "iter", _iter)
    wrap_method(CombinedCapability, "wrap_run", _wrap_run)
    wrap_method(CombinedCapability, "after_node_run", _after_node_run)
    wrap_method(StreamedRunResult, "__init__", _streamed_result)


def _iter(original: Function) -> Function:
    # To name an agent after the caller's variable, the framework looks past frames whose `self` is that agent.
    @asynccontextmanager
    async def traced(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        run = _resumed(kwargs) or Run(await start_run_span(self.name))
        run.span.state[Run] = run
        note_host(run.span, outer.span if (outer := current_run.get()) else None)
        agent_run = None
        try:
            with run.span.activate():
                async with original(self, *args, **kwargs) as agent_run:
                    run.readers.append(agent_run)
                    yield agent_run
                _note_output(run, agent_run)
        except BaseException as error:
            run.end(error, finished=False)
            raise
        run.end(None, finished=agent_run is not None and agent_run.result is not None)

    def iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
        return (traced if adapter.on else original)(self, *args, **kwargs)

    return iter


def _resumed(arguments: dict[str, Any]) -> Run | None:
    if (results := arguments.get("deferred_tool_results")) is None:
        return None
    history = getattr(arguments.get("conversation"), "messages", None) or arguments.get("message_history")
    return Run.resume(history or (), results)


def _wrap_run(original: Function) -> Function:
    async def wrap_run(self: Any, ctx: RunContext[Any], **kwargs: Any) -> Any:
        span = turntrace.current()
        if span is None or (run := span.state.pop(Run, None)) is None:
            return await original(self, ctx, **kwargs)
        _describe(span, ctx)
        # This is a task of its own. The framework gives what is set here to every step, whoever drives the run.
        current_run.set(run)
        with span.activate():
            return await original(self, ctx, **kwargs)

    return wrap_run


def _after_node_run(original: Function) -> Function:
    """Pause as soon as that is the result: hooks and the app may save the messages before the run is closed."""

    async def after_node_run(self: Any, ctx: RunContext[Any], **kwargs: Any) -> Any:
        result = await original(self, ctx, **kwargs)
        is_pause = isinstance(result, End) and isinstance(result.data.output, DeferredToolRequests)
        if is_pause and (run := current_run.get()) and not run.span.outcome:
            run.pause(result.data.output)
        return result

    return after_node_run


def _streamed_result(original: Function) -> Function:
    """The result of `run_stream` has a copy of its own of the last response."""

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if run := current_run.get():
            run.readers.append(self)

    return init


@adapter.guarded
def _describe(span: turntrace.Span, ctx: RunContext[Any]) -> None:
    """What the framework works out only once the run has begun."""
    name = ctx.agent and ctx.agent.name
    if span.resumes:
        return
    if span.type.name == "interaction":
        span.set(agent=name, session_id=span.inherited.get("session.id") or ctx.conversation_id)
    else:
        span.set(name=name)
    if ctx.prompt is not None and wants_content(span):
        span.set(input_messages=as_messages([ModelRequest([UserPromptPart(ctx.prompt)])]))


@adapter.guarded
def _note_output(run: Run, agent_run: Any) -> None:
    if wants_content(run.span) and (response := last_response(agent_run.all_messages())):
        run.span.set(output_messages=as_messages([response]))

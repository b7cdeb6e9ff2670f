"""An agent's run as a turn or a subagent. Every way to run an agent goes through `Agent.iter`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import CombinedCapability
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.result import StreamedRunResult
from pydantic_graph import End
from turntrace_adapterkit.messages import capturing
from turntrace_adapterkit.patching import Function, Patch

from . import _content
from ._adapter import adapter
from ._blocks import beside_open_block, note_block
from ._built_in import note_host
from ._run import AgentRun, current_run, last_response


def _iter(original: Function) -> Function:
    # To name an agent after the caller's variable, the framework looks past frames whose `self` is that agent.
    @asynccontextmanager
    async def traced(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        run = beside_open_block(lambda: _resumed(kwargs) or AgentRun.begin(self.name))
        note_host(run.span)
        agent_run = None
        try:
            with run.span.activate():
                async with original(self, *args, **kwargs) as agent_run:
                    run.readers.append(agent_run)
                    note_block(run)
                    yield agent_run
                _note_output(run, agent_run)
        except BaseException as error:
            run.close(error, finished=False)
            raise
        run.close(None, finished=agent_run is not None and agent_run.result is not None)

    def iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
        return (traced if adapter.on else original)(self, *args, **kwargs)

    return iter


@adapter.guarded
def _resumed(arguments: dict[str, Any]) -> AgentRun | None:
    if (results := arguments.get("deferred_tool_results")) is None:
        return None
    history = getattr(arguments.get("conversation"), "messages", None) or arguments.get("message_history")
    return AgentRun.resume_from(history or (), results)


def _wrap_run(original: Function) -> Function:
    async def wrap_run(self: Any, ctx: RunContext[Any], **kwargs: Any) -> Any:
        if (run := AgentRun.here()) is None or run.is_entered:
            return await original(self, ctx, **kwargs)
        run.is_entered = True
        _describe(run, ctx)
        # This is a task of its own. The framework gives what is set here to every step, whoever drives the run.
        current_run.set(run)
        with run.span.activate():
            return await original(self, ctx, **kwargs)

    return wrap_run


def _after_node_run(original: Function) -> Function:
    """Pause as soon as that is the result: hooks and the app may save the messages before the run is closed."""

    async def after_node_run(self: Any, ctx: RunContext[Any], **kwargs: Any) -> Any:
        result = await original(self, ctx, **kwargs)
        is_pause = isinstance(result, End) and isinstance(result.data.output, DeferredToolRequests)
        if is_pause and (run := current_run.get()) and not run.span.outcome:
            run.pause_for(result.data.output)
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
def _describe(run: AgentRun, ctx: RunContext[Any]) -> None:
    """What the framework works out only once the run has begun."""
    span, name = run.span, ctx.agent and ctx.agent.name
    if span.resumes:
        return
    if span.type.name == "interaction":
        span.set(agent=name, session_id=span.inherited.get("session.id") or ctx.conversation_id)
    else:
        span.set(name=name)
    run.label(None, ctx.metadata)
    if ctx.prompt is not None and capturing(span):
        span.set(input_messages=_content.inputs([ModelRequest([UserPromptPart(ctx.prompt)])]))


@adapter.guarded
def _note_output(run: AgentRun, agent_run: Any) -> None:
    if capturing(run.span) and (response := last_response(agent_run.all_messages())):
        run.span.set(output_messages=_content.outputs(response))


PATCHES = [
    Patch(Agent, "iter", _iter, parameters=("message_history", "deferred_tool_results")),
    Patch(CombinedCapability, "wrap_run", _wrap_run, parameters=("ctx",)),
    Patch(CombinedCapability, "after_node_run", _after_node_run, parameters=("ctx",)),
    Patch(StreamedRunResult, "__init__", _streamed_result),
]

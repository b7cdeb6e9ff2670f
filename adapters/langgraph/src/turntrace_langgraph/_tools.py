"""Tool calls and their executions."""

import functools
from contextlib import nullcontext
from types import FunctionType, MethodType
from typing import Any, Self, cast

import turntrace
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from turntrace import Span
from turntrace_adapterkit import ToolCall, loops
from turntrace_adapterkit.patching import Function, Patch

from . import _content
from ._adapter import chain_adapter as adapter
from ._run import GraphRun, Question
from ._signals import is_pause

_BLOCK = "langgraph.call"
_ANSWERED_WITH_ERROR = "the tool answered with an error"  # the answer itself is content


class Block:
    """A span of a tool call, as a `with` block. A pause leaves it open, for when LangGraph runs the block again."""

    result: Any = None

    def __init__(self, call: ToolCall, span: Span) -> None:
        self.call, self.span, self.run = call, span, cast(GraphRun | None, call.run)

    def __enter__(self) -> Self:
        self._active = self.span.activate()
        self._active.__enter__()
        if self.run:
            self.run.running[self.span] = None
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._active.__exit__(None, None, None)
        if self.run:
            self.run.running.pop(self.span, None)
        if self.run and error and is_pause(error) and not self.span.outcome:
            self.pause(self.run, error)
        else:
            self.end(error)

    def pause(self, run: GraphRun, error: BaseException) -> None:
        pass

    def end(self, error: BaseException | None) -> None:
        self.span.end_with(error)


class CallBlock(Block):
    """The whole call, from its outermost middleware or else from the tool's `run`."""

    def __init__(self, call: ToolCall, parent: Span | None = None) -> None:
        super().__init__(call, call.open_under(parent))
        self.span.state[_BLOCK] = self
        if self.run:
            self.run.called.add(call.id)

    @adapter.guarded
    def pause(self, run: GraphRun, error: BaseException) -> None:
        self.call.hold()
        if unasked := run.unasked(error):
            self.call.ask(Question(unasked[0]))

    @adapter.guarded
    def end(self, error: BaseException | None) -> None:
        call = self.call
        del self.span.state[_BLOCK]
        result = self.result.content if isinstance(self.result, ToolMessage) else self.result
        if error is None and _is_error(self.result) and not call.refused:
            call.end(result, call.failure or _ANSWERED_WITH_ERROR)
        else:
            call.end(result, error)


class ExecutionBlock(Block):
    def __init__(self, call: ToolCall) -> None:
        super().__init__(call, call.executing())

    def end(self, error: BaseException | None) -> None:
        self.call.failure = error  # LangChain may turn it into a message
        if _is_error(self.result):
            self.span.end(error=_ANSWERED_WITH_ERROR)
        self.span.end_with(error)


def _is_error(result: Any) -> bool:
    return isinstance(result, ToolMessage) and result.status == "error"


def tool_around(span: Span | None) -> Span | None:
    if span is None or span.type.name == "tool":
        return span
    return None if span.type.scope else span.nearest("tool")


def block_of(tool: Span | None) -> CallBlock | None:
    return tool.state.get(_BLOCK) if tool else None


@adapter.guarded
def calling(name: str, call_id: str | None, arguments: Any) -> CallBlock | nullcontext[CallBlock] | None:
    """The block for a tool call, if it is to be traced."""
    if not adapter.on:
        return None
    if (here := turntrace.current()) is None:  # it may be a tool that the app's own loop has been asked for
        turn = loops.turn_waiting_for(loops.ToolRef.of(call_id, name))
        return CallBlock(ToolCall(None, name, call_id, arguments), turn) if turn else None
    block = block_of(tool_around(here))
    if block and block.call.id == call_id and (call_id or here.type.name == "hook"):
        return nullcontext(block)  # it is already open further out
    run = GraphRun.around(here)
    call = run.call(name, call_id, arguments) if run else ToolCall(None, name, call_id, arguments)
    if call.span:  # the person who approved it may have edited them
        call.span.set(arguments=arguments)
    return CallBlock(call)


@adapter.guarded
def _running(instance: BaseTool, args: Any, kwargs: Any) -> CallBlock | nullcontext[CallBlock] | None:
    arguments = args[0] if args else kwargs.get("tool_input")
    if isinstance(arguments, dict) and adapter.config.gate.capture_content:
        arguments = _content.of_arguments(instance, arguments)
    return calling(instance.name, kwargs.get("tool_call_id"), arguments)


def _run(original: Function) -> Function:
    def run(instance: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if not (opening := _running(instance, args, kwargs)):
            return original(instance, *args, **kwargs)
        with opening as block:
            if copy := _with_traced(instance, "func", block.call):
                block.result = original(copy, *args, **kwargs)
                _keep_cached(copy, instance)
            else:
                with ExecutionBlock(block.call) as execution:
                    block.result = execution.result = original(instance, *args, **kwargs)
            return block.result

    return run


def _arun(original: Function) -> Function:
    async def arun(instance: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if not (opening := _running(instance, args, kwargs)):
            return await original(instance, *args, **kwargs)
        with opening as block:
            field = "coroutine" if getattr(instance, "coroutine", None) else "func"
            if copy := _with_traced(instance, field, block.call):
                block.result = await original(copy, *args, **kwargs)
                _keep_cached(copy, instance)
            else:
                with ExecutionBlock(block.call) as execution:
                    block.result = execution.result = await original(instance, *args, **kwargs)
            return block.result

    return arun


@adapter.guarded
def _with_traced(instance: Any, field: str, call: ToolCall) -> BaseTool | None:
    """A copy of the tool whose function runs in the execution. A tool class of the app's own has no such field."""
    function: Any = getattr(instance, field) if type(instance) in (StructuredTool, Tool) else None
    if type(function) not in (FunctionType, MethodType):
        return None

    def execute(*args: Any, **kwargs: Any) -> Any:
        with ExecutionBlock(call):
            return function(*args, **kwargs)

    async def aexecute(*args: Any, **kwargs: Any) -> Any:
        with ExecutionBlock(call):
            return await function(*args, **kwargs)

    traced = functools.wraps(function)(execute if field == "func" else aexecute)
    return cast(BaseTool, instance.model_copy(update={field: traced}))


def _keep_cached(copy: BaseTool, instance: BaseTool) -> None:
    """What a tool works out on its first call would otherwise be worked out again by every copy."""
    for name in vars(copy).keys() - vars(instance).keys():
        vars(instance)[name] = vars(copy)[name]


PATCHES = [
    Patch(BaseTool, "run", _run, parameters=("tool_input", "tool_call_id")),
    Patch(BaseTool, "arun", _arun, parameters=("tool_input", "tool_call_id")),
]

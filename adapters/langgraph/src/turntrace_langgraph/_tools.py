"""Tool calls and their executions."""

import asyncio
import functools
from collections.abc import Callable
from contextlib import nullcontext
from types import FunctionType, MethodType
from typing import Any, Self, cast

import turntrace
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from turntrace import Span
from turntrace_adapterkit import executing
from turntrace_adapterkit.messages import capturing
from turntrace_tools import tool
from wrapt import wrap_function_wrapper

from . import _content
from ._adapter import adapter
from ._run import PAUSES, REFUSED, Question, Run, part_key, run_around, tool_key

_CALL, _ENDS_LATE = "langgraph.call", "langgraph.ends_late"
_STEPS_IN_ARUN = 8
_ANSWERED_WITH_ERROR = "the tool answered with an error"  # the answer itself is content


class Part:
    """A block inside a tool call. A pause does not end its span, which the block takes up again when it is rerun."""

    result: Any = None

    def __init__(self, run: Run | None, key: str, fresh: Span) -> None:
        self.run, self.key = run, key
        self.span = (run and run.held.pop(key, None)) or fresh
        self.span.state.update(fresh.state)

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
        if self.run and isinstance(error, PAUSES) and not self.span.outcome:
            self.run.held[self.key] = self.span
            self.pause(self.run, error)
        else:
            self.end(error)

    def pause(self, run: Run, error: BaseException) -> None:
        pass

    def end(self, error: BaseException | None) -> None:
        self.span.end_with(error)


class Call(Part):
    """One tool call, from its outermost middleware or else from the tool's `run`."""

    error: BaseException | None = None  # the last execution's, which LangChain may turn into a message

    def __init__(self, here: Span, name: str, call_id: str | None) -> None:
        run = run_around(here)
        super().__init__(run, tool_key(run.key if run else "", name, call_id), tool(name, call_id))
        self.name, self.id = name, call_id
        self.span.state[_CALL] = self
        if run:
            run.called.add(call_id)

    @adapter.guarded
    def pause(self, run: Run, error: BaseException) -> None:
        for interrupt in run.unasked(error)[:1]:
            run.ask(self.name, self.id, Question(interrupt))

    @adapter.guarded
    def end(self, error: BaseException | None) -> None:
        span = self.span
        del span.state[_CALL]
        if self.run and self.run.held:
            self.run.release(self.key)
        if self.result is not None and capturing(span):
            span.set(result=self.result.content if isinstance(self.result, ToolMessage) else self.result)
        if error is not None:
            span.end_with(error)
        elif span.state.get(REFUSED):
            span.end("denied")
        elif _is_error(self.result):
            span.end(error=self.error or _ANSWERED_WITH_ERROR)
        else:
            span.end()


class Execution(Part):
    def __init__(self, call: Call) -> None:
        super().__init__(call.run, part_key(call.key, "tool.execution"), executing())
        self._call = call

    def end(self, error: BaseException | None) -> None:
        self._call.error = error
        if _is_error(self.result):
            self.span.end(error=_ANSWERED_WITH_ERROR)
        self.span.end_with(error)


def _is_error(result: Any) -> bool:
    return isinstance(result, ToolMessage) and result.status == "error"


def _open_call(here: Span | None) -> Call | None:
    span = here if here is None or here.type.name == "tool" else here.nearest("tool")
    return span.state.get(_CALL) if span and here and not here.type.scope else None


@adapter.guarded
def calling(name: str, call_id: str | None, arguments: Any) -> Call | nullcontext[Call] | None:
    """The block for a tool call, if it is to be traced."""
    if not adapter.on or (here := turntrace.current()) is None:
        return None
    call = _open_call(here)
    if call and call.id == call_id and (call_id or here.type.name == "hook"):
        return nullcontext(call)  # it is already open further out
    call = Call(here, name, call_id)
    if capturing(call.span.start()):
        call.span.set(arguments=arguments)
    return call


@adapter.guarded
def _running(instance: BaseTool, args: Any, kwargs: Any) -> Call | nullcontext[Call] | None:
    arguments = args[0] if args else kwargs.get("tool_input")
    if isinstance(arguments, dict) and (here := turntrace.current()) and here.config.gate.capture_content:
        arguments = _content.of_arguments(instance, arguments)
    return calling(instance.name, kwargs.get("tool_call_id"), arguments)


def trace_tools() -> None:
    def run(wrapped: Callable[..., Any], instance: BaseTool, args: Any, kwargs: Any) -> Any:
        if not (block := _running(instance, args, kwargs)):
            return wrapped(*args, **kwargs)
        with block as call:
            if copy := _with_traced(instance, "func", call):
                call.result = plain_run.__get__(copy)(*args, **kwargs)
                _keep_cached(copy, instance)
            else:
                with Execution(call) as part:
                    call.result = part.result = wrapped(*args, **kwargs)
            return call.result

    async def arun(wrapped: Callable[..., Any], instance: BaseTool, args: Any, kwargs: Any) -> Any:
        if not (block := _running(instance, args, kwargs)):
            return await wrapped(*args, **kwargs)
        with block as call:
            if copy := _with_traced(instance, "coroutine" if getattr(instance, "coroutine", None) else "func", call):
                call.result = await plain_arun.__get__(copy)(*args, **kwargs)
                _keep_cached(copy, instance)
            else:
                with Execution(call) as part:
                    part.span.state[_ENDS_LATE] = True
                    call.result = part.result = await wrapped(*args, **kwargs)
            return call.result

    plain_run, plain_arun = vars(BaseTool)["run"], vars(BaseTool)["arun"]
    wrap_function_wrapper(BaseTool, "run", run)
    wrap_function_wrapper(BaseTool, "arun", arun)


def _with_traced(instance: Any, field: str, call: Call) -> BaseTool | None:
    """A copy of the tool whose function runs in the execution. A tool class of the app's own has no such field."""
    function: Any = getattr(instance, field) if type(instance) in (StructuredTool, Tool) else None
    if type(function) not in (FunctionType, MethodType):
        return None

    def execute(*args: Any, **kwargs: Any) -> Any:
        with Execution(call):
            return function(*args, **kwargs)

    async def aexecute(*args: Any, **kwargs: Any) -> Any:
        with Execution(call):
            return await function(*args, **kwargs)

    traced = functools.wraps(function)(execute if field == "func" else aexecute)
    return cast(BaseTool, instance.model_copy(update={field: traced}))


def _keep_cached(copy: BaseTool, instance: BaseTool) -> None:
    """What a tool works out on its first call would otherwise be worked out again by every copy."""
    for name in vars(copy).keys() - vars(instance).keys():
        vars(instance)[name] = vars(copy)[name]


async def let_tool_finish() -> None:
    """An execution around all of `arun` ends a few steps after its function, which may have just launched this run."""
    here = turntrace.current()
    for _ in range(_STEPS_IN_ARUN if here and _ENDS_LATE in here.state else 0):
        await asyncio.sleep(0)

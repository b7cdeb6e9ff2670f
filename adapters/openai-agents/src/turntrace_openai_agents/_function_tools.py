"""Function tools, which include MCP tools and agents used as tools.

The framework runs each call in a task of its own, inside a function span that it enters even when its tracing is off.
The call begins when its `ToolContext` is made there, and is over when that span is left.
"""

import importlib
import inspect
import sys
from contextvars import ContextVar
from typing import Any

import agents
import turntrace
from agents import FunctionSpanData, FunctionTool, ToolOriginType, get_current_span
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from turntrace_adapterkit import ToolCall
from turntrace_adapterkit.patching import Function, OnImport, Overrides, Patch

from ._adapter import adapter
from ._run import AgentRun, proceed
from ._stand_ins import Callback


class Attempt:
    """One pass of a call through the framework. A call that needs approval makes two."""

    invoked = blocked = is_agent = is_mcp = needs_thread = False
    error: BaseException | str | None = None
    result: Any = None

    def __init__(self, call: ToolCall, function_span: object) -> None:
        self.call, self.function_span = call, function_span


_attempt: ContextVar[Attempt | None] = ContextVar("turntrace_tool_attempt", default=None)


def attempt_in(run: AgentRun | None) -> Attempt | None:
    attempt = _attempt.get()
    return attempt if attempt and attempt.call.run is run else None


def agent_tool_here() -> ToolCall | None:
    attempt = _attempt.get()
    return attempt.call if attempt and attempt.is_agent and attempt.call.execution is turntrace.current() else None


def _from_agent_context(method: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        context = method(*args, **kwargs)
        if run := AgentRun.here():
            _begin(run, context)
        return context

    return wrapper


@adapter.guarded
def _begin(run: AgentRun, context: ToolContext[Any]) -> None:
    span, earlier = get_current_span(), _attempt.get()
    is_new = not (earlier and earlier.function_span is span)
    if span and isinstance(span.span_data, FunctionSpanData) and is_new and _is_function_call(context):
        _attempt.set(Attempt(run.call(context.tool_name, context.tool_call_id, context.tool_arguments), span))


def _is_function_call(context: ToolContext[Any]) -> bool:
    return getattr(context.tool_call, "type", None) == "function_call"


def _invoke(tool: FunctionTool, function: Function, *args: Any) -> Any:
    attempt = attempt_in(AgentRun.here())
    if attempt is None or attempt.invoked or not _prepare(attempt, tool):
        return function(*args)
    return (_await_thread if attempt.needs_thread else _execute)(attempt, function, args)


@adapter.guarded
def _prepare(attempt: Attempt, tool: FunctionTool) -> bool:
    attempt.invoked = True
    proceed(attempt.call)
    if origin := get_function_tool_origin(tool):
        attempt.is_agent = origin.type == ToolOriginType.AGENT_AS_TOOL
        attempt.is_mcp = origin.type == ToolOriginType.MCP
    if decorated := getattr(tool, "__wrapped__", None):
        body = decorated if inspect.isroutine(decorated) else type(decorated).__call__
        attempt.needs_thread = not inspect.iscoroutinefunction(body)
    return True


async def _await_thread(attempt: Attempt, function: Function, args: tuple[Any, ...]) -> Any:
    result = attempt.result = await function(*args)
    return result


def _in_thread(run_in_thread: Function) -> Function:
    """A plain function's execution begins and ends in its own thread, so the wait for a free thread is not in it."""

    def wrapper(function: Function, /, *args: Any, **kwargs: Any) -> Any:
        attempt = attempt_in(AgentRun.here())
        if attempt is None or not attempt.needs_thread:
            return run_in_thread(function, *args, **kwargs)

        def execute() -> Any:
            with attempt.call.executing():
                return function(*args, **kwargs)

        return run_in_thread(execute)

    return wrapper


async def _execute(attempt: Attempt, function: Function, args: tuple[Any, ...]) -> Any:
    span = attempt.call.executing()
    try:
        with span.activate():
            result = attempt.result = await function(*args)
    except BaseException as error:
        span.end_with(error)
        raise
    if not attempt.call.paused_runs:  # else it goes on with its subagent
        span.end(error=attempt.error)
    return result


def _call_mcp_tool(method: Function) -> Function:
    async def wrapper(server: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = await method(server, *args, **kwargs)
        attempt = _attempt.get()
        if attempt and attempt.is_mcp and (getattr(result, "is_error", None) or getattr(result, "isError", None)):
            attempt.error = "The MCP tool returned an error"
        return result

    return wrapper


def _set_error(method: Function) -> Function:
    def wrapper(span: Any, error: Any) -> Any:
        if (attempt := _attempt.get()) and attempt.function_span is span:
            # The framework hands a tool's exception to the model as text. It says so here, while handling it.
            attempt.error = attempt.error or sys.exception() or "The tool reported an error"
        return method(span, error)

    return wrapper


def _exit(method: Function) -> Function:
    def wrapper(span: Any, kind: Any, exception: Any, traceback: Any) -> Any:
        if (attempt := _attempt.get()) and attempt.function_span is span:
            _finish(attempt, exception)
        return method(span, kind, exception, traceback)

    return wrapper


@adapter.guarded
def _finish(attempt: Attempt, exception: BaseException | None) -> None:
    call, error = attempt.call, attempt.error
    result = None if attempt.blocked else attempt.result  # what a guardrail withheld is not written either
    attempt.error = attempt.result = attempt.function_span = None  # tasks that the tool started keep this context
    if exception is not None:
        # The framework wraps a tool's exception in one of its own.
        call.end(error=error if isinstance(exception, Exception) and isinstance(error, Exception) else exception)
    elif call.paused_runs:
        call.hold()
    elif attempt.invoked:
        cut_short = call.execution is not None and call.execution.outcome == "cancelled"
        call.end(result, error or (TimeoutError() if cut_short else None))
    elif attempt.blocked or error:  # by a guardrail, or by a person who refused this tool for good
        call.decide("cancel")
        call.end()
    elif call.span or call.wait:
        call.hold()  # it needs approval


CALLBACKS = [Callback(FunctionTool, "on_invoke_tool", _invoke)]
PATCHES = [
    Patch(ToolContext, "from_agent_context", _from_agent_context),
    Overrides(agents.Span, {"__exit__": _exit, "set_error": _set_error}),
    Patch(importlib.import_module("agents.tool"), "run_sync_tool", _in_thread),
    # The framework loads this only for apps that use MCP.
    OnImport("agents.mcp.server", lambda module: [Overrides(module.MCPServer, {"call_tool": _call_mcp_tool})]),
]

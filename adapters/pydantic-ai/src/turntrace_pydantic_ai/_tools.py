"""Tool calls, their executions and their approvals. An output function, the framework's handoff, is a tool too."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import turntrace
from pydantic_ai import ApprovalRequired, CallDeferred, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import CombinedCapability
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, FunctionToolset, WrapperToolset
from turntrace_adapterkit import ToolCall
from turntrace_adapterkit.patching import Function, Overrides, Patch
from turntrace_hooks import hook
from turntrace_tools import execution, tool

from ._adapter import adapter
from ._built_in import parent_here
from ._classes import is_apps_own, is_built_in
from ._hooks import end_hook
from ._replay import mark_if_replayed
from ._run import current_run, end_call


def _execute_tool_call(original: Function) -> Function:
    async def execute_tool_call(self: Any, validated: Any, **kwargs: Any) -> Any:
        if (run := current_run.get()) is None or (call := run.call_of(validated.call)) is None:
            return await original(self, validated, **kwargs)
        try:
            with call.open().activate() as span:
                result = await original(self, validated, **kwargs)
        except ApprovalRequired, CallDeferred:
            raise  # the call is not over
        except BaseException as error:
            end_call(call, error=error)
            raise
        mark_if_replayed(span)
        end_call(call, result)
        return result

    return execute_tool_call


def _resolve_deferred_tool_calls(original: Function) -> Function:
    """Every deferred call comes here, whether or not a handler answers it inside the run."""

    async def resolve_deferred_tool_calls(self: Any, requests: DeferredToolRequests, **kwargs: Any) -> Any:
        if run := current_run.get():
            run.defer(requests)
        results = await original(self, requests, **kwargs)
        if run and results:
            run.answer(results, source="handler")
        return results

    return resolve_deferred_tool_calls


def _wrap_output_process(original: Function) -> Function:
    async def wrap_output_process(self: Any, ctx: RunContext[Any], **kwargs: Any) -> Any:
        about, handler = kwargs["output_context"], kwargs["handler"]
        if not (about.has_function and self is ctx.root_capability and current_run.get()) or ctx.partial_output:
            return await original(self, ctx, **kwargs)
        part = about.tool_call
        name = about.function_name or (part.tool_name if part else "output_function")

        async def execute(output: Any) -> Any:
            with execution(parent=span):
                return await handler(output)

        with tool(name, part and part.tool_call_id, parent=parent_here(), arguments=kwargs["output"]) as span:
            result = await original(self, ctx, **{**kwargs, "handler": execute})
            span.set(result=result)
            return result

    return wrap_output_process


def _passes_calls_on(cls: type) -> bool:
    return issubclass(cls, FunctionToolset | WrapperToolset | CombinedToolset)


def _is_apps_wrapper(cls: type, method: Function) -> bool:
    return _passes_calls_on(cls) and is_apps_own(cls, method)


def _executes(cls: type, method: Function) -> bool:
    is_public = is_built_in(cls) and "._" not in cls.__module__  # the framework's private toolsets only pass calls on
    return not _passes_calls_on(cls) and (is_public or is_apps_own(cls, method))


def _call_of(name: Any = None, tool_args: Any = None, ctx: Any = None, *_: Any, **__: Any) -> ToolCall | None:
    """From the arguments of `call_tool`: the call to execute, unless an outer toolset is executing it already."""
    run, here = current_run.get(), turntrace.current()
    if run is None or (here and here.type.name == "tool.execution"):
        return None
    return run.held.get(getattr(ctx, "tool_call_id", ""))


@contextmanager
def _executing(call: ToolCall) -> Iterator[None]:
    with call.executing() as span:
        yield
        mark_if_replayed(span)


async def _execute(call: ToolCall, work: Any) -> Any:
    call.refused, call.failure = False, None
    try:
        return await work
    except ApprovalRequired, CallDeferred:
        raise
    except Exception as error:
        call.failure = error  # the call has failed, even if a hook makes a result of the error
        raise


def _call_function(original: Function) -> Function:
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: RunContext[Any], tool: Any) -> Any:
        if (call := _call_of(ctx=ctx)) is None:
            return await original(self, name, tool_args, ctx, tool)
        if traced := _with_traced_function(tool, call):
            return await _execute(call, original(self, name, tool_args, ctx, traced))
        with _executing(call):
            return await _execute(call, original(self, name, tool_args, ctx, tool))

    return call_tool


@adapter.guarded
def _with_traced_function(tool: Any, call: ToolCall) -> Any:
    """A copy of a blocking tool, whose function opens its execution itself, in the thread that it is given."""
    schema = getattr(tool.call_func, "__self__", None)
    if tool.is_async or (function := getattr(schema, "function", None)) is None:
        return None

    def execute(*args: Any, **kwargs: Any) -> Any:
        with _executing(call):
            return function(*args, **kwargs)

    tool, traced = copy.copy(tool), copy.copy(schema)
    traced.function = execute  # type: ignore[union-attr]
    tool.call_func = traced.call  # type: ignore[union-attr]
    return tool


def _call_through(original: Function) -> Function:
    """The app's wrapper around a toolset is a hook, with the execution inside it."""

    async def call_tool(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _call_of(*args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        with hook("call_tool", type(self).__name__, parent=call.span) as span:
            try:
                return await original(self, *args, **kwargs)
            except Exception as error:
                end_hook(span, call, None if error is call.failure else error)
                raise

    return call_tool


def _call_elsewhere(original: Function) -> Function:
    async def call_tool(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _call_of(*args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        with _executing(call):
            return await _execute(call, original(self, *args, **kwargs))

    return call_tool


PATCHES = [
    Patch(ToolManager, "execute_tool_call", _execute_tool_call, parameters=("validated",)),
    Patch(ToolManager, "resolve_deferred_tool_calls", _resolve_deferred_tool_calls, parameters=("requests",)),
    Patch(CombinedCapability, "wrap_output_process", _wrap_output_process, parameters=("output_context", "handler")),
    Patch(FunctionToolset, "call_tool", _call_function, parameters=("name", "tool_args", "ctx", "tool")),
    Overrides(AbstractToolset, {"call_tool": _call_through}, _is_apps_wrapper),
    Overrides(AbstractToolset, {"call_tool": _call_elsewhere}, _executes),
]

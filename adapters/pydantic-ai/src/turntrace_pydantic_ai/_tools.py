"""Tool calls, their executions and their approvals. An output function, the framework's handoff, is a tool too."""

import copy
from typing import Any

import turntrace
from pydantic_ai import ApprovalRequired, CallDeferred, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import CombinedCapability
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, FunctionToolset, WrapperToolset
from turntrace import Span
from turntrace_adapterkit import executing
from turntrace_adapterkit.patching import Function, each_subclass, wrap_method
from turntrace_hooks import hook
from turntrace_tools import tool

from ._built_in import parent_here
from ._classes import apps_own, is_built_in
from ._hooks import end_hook
from ._plugin import adapter
from ._run import Call, current_run


def install() -> None:
    wrap_method(ToolManager, "execute_tool_call", _execute_tool_call)
    wrap_method(ToolManager, "resolve_deferred_tool_calls", _resolve_deferred_tool_calls)
    wrap_method(CombinedCapability, "wrap_output_process", _wrap_output_process)
    each_subclass(AbstractToolset, adapter.guarded(_wrap_toolset))


def _execute_tool_call(original: Function) -> Function:
    async def execute_tool_call(self: Any, validated: Any, **kwargs: Any) -> Any:
        if (run := current_run.get()) is None or (call := run.call(validated.call)) is None:
            return await original(self, validated, **kwargs)
        try:
            with call.span.activate():
                result = await original(self, validated, **kwargs)
        except (ApprovalRequired, CallDeferred):
            raise  # the call is not over
        except BaseException as error:
            run.end_call(validated.call.tool_call_id, error=error)
            raise
        run.end_call(validated.call.tool_call_id, result)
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
            with executing(span):
                return await handler(output)

        with tool(name, part and part.tool_call_id, parent=parent_here(), arguments=kwargs["output"]) as span:
            result = await original(self, ctx, **{**kwargs, "handler": execute})
            span.set(result=result)
            return result

    return wrap_output_process


def _wrap_toolset(cls: type) -> None:
    if cls is FunctionToolset:
        wrap_method(cls, "call_tool", _call_function)
    elif issubclass(cls, FunctionToolset | WrapperToolset | CombinedToolset):
        if apps_own(cls, "call_tool"):
            wrap_method(cls, "call_tool", _call_through)
    elif apps_own(cls, "call_tool") or (is_built_in(cls) and "._" not in cls.__module__):
        wrap_method(cls, "call_tool", _call_elsewhere)  # the framework's private toolsets only pass calls on


def _call_of(ctx: Any) -> Call | None:
    """The call that a toolset is about to execute, unless an outer toolset is executing it already."""
    run, here = current_run.get(), turntrace.current()
    if run is None or (here and here.type.name == "tool.execution"):
        return None
    return run.calls.get(getattr(ctx, "tool_call_id", ""))


async def _execute(call: Call, work: Any) -> Any:
    call.executed, call.failure = True, None
    try:
        return await work
    except (ApprovalRequired, CallDeferred):
        raise
    except Exception as error:
        call.failure = error  # the call has failed, even if a hook makes a result of the error
        raise


def _call_function(original: Function) -> Function:
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: RunContext[Any], tool: Any) -> Any:
        if (call := _call_of(ctx)) is None:
            return await original(self, name, tool_args, ctx, tool)
        if traced := _with_traced_function(tool, call.span):
            return await _execute(call, original(self, name, tool_args, ctx, traced))
        with executing(call.span):
            return await _execute(call, original(self, name, tool_args, ctx, tool))

    return call_tool


@adapter.guarded
def _with_traced_function(tool: Any, call: Span) -> Any:
    """A copy of a blocking tool, whose function opens its execution itself, in the thread that it is given."""
    schema = getattr(tool.call_func, "__self__", None)
    if tool.is_async or (function := getattr(schema, "function", None)) is None:
        return None
    tool, traced = copy.copy(tool), copy.copy(schema)
    traced.function = lambda *args, **kwargs: executing(call).run(function, *args, **kwargs)  # type: ignore[union-attr]
    tool.call_func = traced.call  # type: ignore[union-attr]
    return tool


def _call_through(original: Function) -> Function:
    """The app's wrapper around a toolset is a hook, with the execution inside it."""

    async def call_tool(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _call_of(args[2] if len(args) > 2 else kwargs.get("ctx"))) is None:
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
        if (call := _call_of(args[2] if len(args) > 2 else kwargs.get("ctx"))) is None:
            return await original(self, *args, **kwargs)
        with executing(call.span):
            return await _execute(call, original(self, *args, **kwargs))

    return call_tool

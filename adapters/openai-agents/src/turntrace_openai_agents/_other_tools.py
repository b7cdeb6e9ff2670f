"""Shell, patch and custom tools, handoffs, and the callbacks that ask a person while the run waits."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from agents import ApplyPatchTool, ComputerTool, CustomTool, Handoff, HostedMCPTool, LocalShellTool, ShellTool
from turntrace_adapterkit import ToolCall
from turntrace_adapterkit.patching import Function

from ._adapter import adapter
from ._run import AgentRun, decide, proceed
from ._stand_ins import Callback, EditorStandIn

# From a callback's arguments: the tool's name, the call's id and its input.
type Describe = Callable[..., tuple[str, str | None, Any]]


def _traced(trace: Function, describe: Describe) -> Function:
    describe_safely = adapter.guarded(describe)

    def around(owner: Any, function: Function, *args: Any) -> Any:
        if (run := AgentRun.here()) and (described := describe_safely(owner, *args)):
            return trace(run.call(*described), owner, function, args)  # the framework awaits what is awaitable
        return function(*args)

    return around


async def _answer(function: Function, args: tuple[Any, ...]) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


async def _execute(call: ToolCall, tool: Any, function: Function, args: tuple[Any, ...]) -> Any:
    proceed(call)
    with call.open() as span, call.executing() as execution:
        result = await _answer(function, args)
        span.set(result=result)
        if isinstance(tool, ApplyPatchTool) and _field(result, "status") == "failed":
            for failed in (execution, span):
                failed.end(error="The patch was not applied")
        return result


async def _hand_off(call: ToolCall, handoff: Any, function: Function, args: tuple[Any, ...]) -> Any:
    with call.open() as span, call.executing():
        agent = await function(*args)
        if span.on:
            span.set_attribute(f"{span.config.namespace}.handoff.agent", getattr(agent, "name", None))
        return agent


async def _ask(call: ToolCall, tool: Any, function: Function, args: tuple[Any, ...]) -> Any:
    wait = call.ask()
    try:
        with wait.activate():
            answer = await _answer(function, args)
    except BaseException as error:
        wait.end_with(error)
        call.end(error=error)
        raise
    if isinstance(approved := _field(answer, "approve"), bool):
        decide(call, "proceed_once" if approved else "cancel")
    return answer


async def _ask_if_safe(call: ToolCall, tool: Any, function: Function, args: tuple[Any, ...]) -> Any:
    """The actions that follow are calls of their own, so this one ends with the answer."""
    is_safe = await _ask(call, tool, function, args)
    call.decide("proceed_once" if is_safe else "cancel")
    call.end()
    return is_safe


def _field(result: Any, name: str) -> Any:
    return result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)


_shell = _traced(_execute, lambda tool, request: (tool.name, request.data.call_id, request.data.action))
_custom = _traced(_execute, lambda tool, context, text: (tool.name, context.tool_call_id, text))
_edit = _traced(_execute, lambda tool, edit: (tool.name, edit.call_id, {"path": edit.path, "diff": edit.diff}))
_handoff = _traced(_hand_off, lambda handoff, context, text: (handoff.tool_name, None, text))
_approval = _traced(_ask, lambda tool, context, item: (tool.name, item.call_id, item.arguments))
_hosted = _traced(_ask, lambda tool, request: (request.data.name, request.data.id, request.data.arguments))
_safety = _traced(_ask_if_safe, lambda tool, check: ("computer.safety_check", check.tool_call.call_id, None))

CALLBACKS = [
    Callback(ShellTool, "executor", _shell),
    Callback(LocalShellTool, "executor", _shell),
    Callback(ApplyPatchTool, "editor", _edit, EditorStandIn),
    Callback(CustomTool, "on_invoke_tool", _custom),
    Callback(Handoff, "on_invoke_handoff", _handoff),
    *(Callback(kind, "on_approval", _approval) for kind in (ShellTool, ApplyPatchTool, CustomTool)),
    Callback(HostedMCPTool, "on_approval_request", _hosted),
    Callback(ComputerTool, "on_safety_check", _safety),
]

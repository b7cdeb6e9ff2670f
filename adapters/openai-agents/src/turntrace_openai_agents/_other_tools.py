"""Shell, patch and custom tools, handoffs, and the callbacks that ask a person while the run waits."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from agents import ApplyPatchTool, CustomTool, Handoff, HostedMCPTool, LocalShellTool, ShellTool
from turntrace_adapterkit import executing
from turntrace_adapterkit.patching import Function
from turntrace_tools import blocked_on_user

from . import adapter
from ._callbacks import StandIn, intercept
from ._tree import Call, Run

Describe = Callable[..., tuple[str, str | None, Any]]  # from a callback's arguments: the tool's name, call id and input


class _Editor(StandIn):
    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_edit = name in ("create_file", "update_file", "delete_file")
        return functools.partial(self._self_call, found) if is_edit else found


def install() -> None:
    shell = _traced(_execute, lambda tool, request: (tool.name, request.data.call_id, request.data.action))
    patch = _traced(_execute, _describe_edit)
    custom = _traced(_execute, lambda tool, context, text: (tool.name, context.tool_call_id, text))
    handoff = _traced(_hand_off, lambda handoff, context, text: (handoff.tool_name, None, text))
    intercept(ShellTool, "executor", shell)
    intercept(LocalShellTool, "executor", shell)
    intercept(ApplyPatchTool, "editor", patch, _Editor)
    intercept(CustomTool, "on_invoke_tool", custom)
    intercept(Handoff, "on_invoke_handoff", handoff)

    approval = _traced(_ask, lambda tool, context, item: (tool.name, item.call_id, item.arguments))
    hosted = _traced(_ask, lambda tool, request: (request.data.name, request.data.id, request.data.arguments))
    for kind in (ShellTool, ApplyPatchTool, CustomTool):
        intercept(kind, "on_approval", approval)
    intercept(HostedMCPTool, "on_approval_request", hosted)


def _describe_edit(tool: ApplyPatchTool, edit: Any) -> tuple[str, str | None, Any]:
    call_id = getattr(edit, "call_id", None)
    if call_id is None and (run := Run.here()):  # older versions do not say, but take the approved calls in order
        approved = (call for call in run.held.values() if call.span and not call.span.outcome and not call.wait)
        call_id = next((call.call_id for call in approved if call.name == tool.name), None)
    return tool.name, call_id, {"path": edit.path, "diff": edit.diff}


def _traced(trace: Function, describe: Describe) -> Function:
    describe_safely = adapter.guarded(describe)

    def around(owner: Any, function: Function, *args: Any) -> Any:
        if (run := Run.here()) and (described := describe_safely(owner, *args)):
            return trace(run.call(*described), owner, function, args)  # the framework awaits what is awaitable
        return function(*args)

    return around


async def _answer(function: Function, args: tuple[Any, ...]) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


async def _execute(call: Call, tool: Any, function: Function, args: tuple[Any, ...]) -> Any:
    with call.proceed() as span, executing(span) as execution:
        result = await _answer(function, args)
        span.set(result=result)
        if isinstance(tool, ApplyPatchTool) and _field(result, "status") == "failed":
            for failed in (execution, span):
                failed.end(error="The patch was not applied")
        return result


async def _hand_off(call: Call, handoff: Any, function: Function, args: tuple[Any, ...]) -> Any:
    with call.open() as span, executing(span):
        agent = await function(*args)
        if span.on:
            span.set_attribute(f"{span.config.namespace}.handoff.agent", getattr(agent, "name", None))
        return agent


async def _ask(call: Call, tool: Any, function: Function, args: tuple[Any, ...]) -> Any:
    span = call.open()
    wait = call.wait = call.wait or blocked_on_user(parent=span)
    try:
        with wait.activate():
            answer = await _answer(function, args)
    except BaseException as error:
        wait.end_with(error)
        span.end_with(error)
        raise
    if isinstance(approved := _field(answer, "approve"), bool):
        call.decide("proceed_once" if approved else "cancel")
    call.hold()
    return answer


def _field(result: Any, name: str) -> Any:
    return result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)

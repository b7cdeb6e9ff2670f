"""Guardrails, and the methods that the app has written on its `RunHooks` and `AgentHooks`."""

import functools
import inspect
from typing import Any

from agents import InputGuardrail, OutputGuardrail, ToolInputGuardrail, ToolOutputGuardrail
from agents.lifecycle import AgentHooksBase, RunHooksBase
from turntrace import Span
from turntrace_adapterkit.patching import Function, Overrides, Patch
from turntrace_hooks import hook

from ._adapter import adapter
from ._function_tools import attempt_in
from ._run import AgentRun

_GUARDRAILS = {
    InputGuardrail: "input_guardrail",
    OutputGuardrail: "output_guardrail",
    ToolInputGuardrail: "tool_input_guardrail",
    ToolOutputGuardrail: "tool_output_guardrail",
}


def _span(run: AgentRun, event: str, name: str | None) -> Span:
    attempt = attempt_in(run)
    return hook(event, name, parent=attempt.call.open() if attempt else None)


def _method(event: str, method: Function) -> Function:
    async def wrapper(hooks: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (run := AgentRun.here()):  # as in a call of `super()`
            return await method(hooks, *args, **kwargs)
        with _span(run, event, type(hooks).__name__):
            return await method(hooks, *args, **kwargs)

    return wrapper if inspect.iscoroutinefunction(method) else method


def _guardrail(event: str, method: Function) -> Function:
    async def wrapper(guardrail: Any, /, *args: Any, **kwargs: Any) -> Any:
        run, running = AgentRun.here(), method(guardrail, *args, **kwargs)
        del args, kwargs  # the framework keeps prompts out of the frames of a traceback, and so do we
        if not run:
            return await running
        with _span(run, event, _name(guardrail)) as span:
            try:
                result = await running
            except Exception as error:
                if event == "input_guardrail":
                    run.guardrail_verdict = error
                raise
            _judge(run, span, event, result)
            return result

    return wrapper


@adapter.guarded
def _name(guardrail: Any) -> Any:
    return guardrail.get_name()


@adapter.guarded
def _judge(run: AgentRun, span: Span, event: str, result: Any) -> None:
    blocking = result.behavior["type"] != "allow" if event.startswith("tool") else result.output.tripwire_triggered
    span.set(blocking=bool(blocking))
    if blocking and event == "input_guardrail":
        run.guardrail_verdict = "denied"
    elif blocking and (attempt := attempt_in(run)):
        attempt.blocked = True


def _methods_of(base: type) -> Overrides:
    return Overrides(base, {name: functools.partial(_method, name) for name in vars(base) if name.startswith("on_")})


PATCHES = [
    *(Patch(kind, "run", functools.partial(_guardrail, event)) for kind, event in _GUARDRAILS.items()),
    _methods_of(RunHooksBase),
    _methods_of(AgentHooksBase),
]

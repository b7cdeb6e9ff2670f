"""Where a turn or a subagent begins, pauses and ends.

`Runner`'s methods hand each run to an `AgentRunner`, and `run_sync` comes to its `run` too. Wrapping that class also
reaches an app that took a reference such as `partial(Runner.run, agent)` before `configure()`. The framework exports
the class but calls it experimental, so check it again with each new version.
"""

from collections.abc import Mapping
from typing import Any, cast

from agents import MaxTurnsExceeded, RunResultStreaming, RunState, get_current_trace
from agents.run import AgentRunner
from pydantic_core import to_json
from turntrace_adapterkit import messages
from turntrace_adapterkit.patching import Function, Patch

from . import _saved_state
from ._adapter import adapter
from ._function_tools import agent_tool_here
from ._run import AgentRun

_UNNAMED = ("Agent workflow", "no-op")  # the default name, and that of a trace which is turned off


def _run(method: Function) -> Function:
    async def wrapper(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if not adapter.on or not (run := _begin(starting_agent, input, options)):
            return await method(runner, starting_agent, input, **options)
        try:
            with run.span.activate():
                result = await method(runner, starting_agent, input, **options)
        except BaseException as error:
            _raised(run, error)
            raise
        _returned(run, result, _state(input))
        return result

    return wrapper


def _run_streamed(method: Function) -> Function:
    def wrapper(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if not adapter.on or not (run := _begin(starting_agent, input, options)):
            return method(runner, starting_agent, input, **options)
        try:
            with run.span.activate():  # the run is a task, which takes the context with it and leaves the reader's
                result = method(runner, starting_agent, input, **options)
        except BaseException as error:
            _raised(run, error)
            raise
        _follow(run, result, _state(input))
        return result

    return wrapper


def _state(input: Any) -> Any:
    return input if isinstance(input, RunState) else None


@adapter.guarded
def _begin(agent: Any, input: Any, options: Mapping[str, Any]) -> AgentRun:
    state, caller = _state(input), agent_tool_here()
    if caller and caller.paused_runs:
        run = cast(AgentRun, caller.paused_runs.pop())
        if state is not None:
            run.caller = caller
            return run
        run.end("cancelled")  # the framework has lost its state, and starts it over
    if pause := _saved_state.carried(state):
        _saved_state.attach(state, None)  # the framework moves the state on, so the token is spent
        run = AgentRun.resume(pause["token"])
        run.apply(pause["decisions"])
        return run
    run = AgentRun.begin(getattr(agent, "name", None), _session_id(options))
    run.label(*_workflow(options))
    run.caller = caller
    if state is None and messages.capturing(run.span):
        run.span.set(input_messages=messages.inputs(input))
    return run


def _session_id(options: Mapping[str, Any]) -> str | None:
    found: str | None = (
        getattr(options.get("session"), "session_id", None)
        or options.get("conversation_id")
        or messages.get(options.get("run_config"), "group_id")
        or getattr(get_current_trace(), "group_id", None)
    )
    return found


def _workflow(options: Mapping[str, Any]) -> tuple[str | None, Any]:
    """Its name and metadata: from the `trace()` around the run, or else its `RunConfig`."""
    if trace := get_current_trace():
        workflow, metadata = trace.name, getattr(trace, "metadata", None)
    else:
        config = options.get("run_config")
        workflow, metadata = messages.get(config, "workflow_name"), messages.get(config, "trace_metadata")
    return None if workflow in _UNNAMED else workflow, metadata


@adapter.guarded
def _returned(run: AgentRun, result: Any, state: Any) -> None:
    if result.interruptions or getattr(result, "checkpoint_reason", None):
        token = run.interrupt(result.interruptions)
        _saved_state.attach(result, token)
        if state is not None:
            _saved_state.attach(state, token)
        return
    if messages.capturing(run.span) and result.final_output is not None:
        answer = messages.text(_as_text(result.final_output))
        run.span.set(output_messages=[messages.output([answer], "stop")])
    if run.span.type.name == "subagent":
        run.span.set(result_summary_present=result.final_output not in (None, ""))
    run.settle_calls()
    run.end()


def _as_text(output: Any) -> str:
    """A structured output is the JSON that the model wrote."""
    return output if isinstance(output, str) else to_json(output, serialize_unknown=True).decode()


@adapter.guarded
def _raised(run: AgentRun, error: BaseException) -> None:
    run.end(error=error)


@adapter.guarded
def _follow(run: AgentRun, result: RunResultStreaming, state: Any) -> None:
    """End the span with the run's task, whether or not anyone reads the events."""
    task = result.run_loop_task
    assert task

    @adapter.guarded
    def settle(_: object = None) -> None:
        if not vars(result).pop(_saved_state.SETTLE, None):
            return
        verdict = run.guardrail_verdict
        if error := result.run_loop_exception or _over_limit(result) or (verdict != "denied" and verdict):
            run.end(error=error)
        elif verdict or task.cancelled():
            run.end(verdict or "cancelled")
        else:
            _returned(run, result, state)

    vars(result)[_saved_state.SETTLE] = settle
    task.add_done_callback(settle)


def _over_limit(result: RunResultStreaming) -> MaxTurnsExceeded | None:
    """A streamed run that is out of turns just stops. Only its reader gets the error."""
    if result.final_output is None and result.max_turns is not None and result.current_turn > result.max_turns:
        return MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")
    return None


PATCHES = [
    Patch(AgentRunner, "run", _run, parameters=("starting_agent", "input")),
    Patch(AgentRunner, "run_streamed", _run_streamed, parameters=("starting_agent", "input")),
]

"""`Runner.run`, `run_sync` and `run_streamed`: where a turn or a subagent begins, pauses and ends."""

from collections.abc import Mapping
from typing import Any

from agents import MaxTurnsExceeded, Runner, RunResultStreaming, RunState, get_current_trace
from turntrace import Span
from turntrace_adapterkit import agent_span, agent_span_async, messages
from turntrace_adapterkit.patching import Function, wrap_method

from . import _saved_state, adapter
from ._function_tools import agent_tool_here
from ._tree import Run


def install() -> None:
    wrap_method(Runner, "run", _run)
    wrap_method(Runner, "run_sync", _run_sync)
    wrap_method(Runner, "run_streamed", _run_streamed)


# The framework keeps prompts out of the frames of a traceback, which is why these wrappers let go of theirs.


def _run(method: Function) -> Function:
    async def wrapper(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        state, run = _state(input), None
        if adapter.on and not (run := _continued(state)) and (names := _names(starting_agent, options)):
            run = _begun(await agent_span_async(*names), input)
        running = method(runner, starting_agent, input, **options)
        del starting_agent, input, options
        if run is None:
            return await running
        try:
            with run.span.activate():
                result = await running
        except BaseException as error:
            _raised(run, error)
            state = None
            raise
        _returned(run, result, state)
        return result

    return wrapper


def _run_sync(method: Function) -> Function:
    def wrapper(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        run = _begin(starting_agent, input, options) if adapter.on else None
        try:
            if run is None:
                return method(runner, starting_agent, input, **options)
            with run.span.activate():
                result = method(runner, starting_agent, input, **options)
        except BaseException as error:
            _raised(run, error)
            del starting_agent, input, options
            raise
        _returned(run, result, _state(input))
        return result

    return wrapper


def _run_streamed(method: Function) -> Function:
    def wrapper(runner: Any, starting_agent: Any, input: Any, *args: Any, **options: Any) -> Any:
        named = {**dict(zip(_POSITIONAL, args, strict=False)), **options}
        if not adapter.on or not (run := _begin(starting_agent, input, named)):
            return method(runner, starting_agent, input, *args, **options)
        try:
            with run.span.activate():  # the run is a task, which takes the context with it and leaves the reader's
                result = method(runner, starting_agent, input, *args, **options)
        except BaseException as error:
            _raised(run, error)
            raise
        _follow(run, result, _state(input))
        return result

    return wrapper


_POSITIONAL = (
    *("context", "max_turns", "hooks", "run_config"),
    *("previous_response_id", "auto_previous_response_id", "conversation_id", "session"),
)


def _state(input: Any) -> Any:
    return input if isinstance(input, RunState) else None


@adapter.guarded
def _begin(agent: Any, input: Any, options: Mapping[str, Any]) -> Run | None:
    if run := _continued(_state(input)):
        return run
    names = _names(agent, options)
    return _begun(agent_span(*names), input) if names else None


@adapter.guarded
def _names(agent: Any, options: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """The agent's name and the session's id."""
    config = options.get("run_config")
    session = (
        getattr(options.get("session"), "session_id", None)
        or options.get("conversation_id")
        or (config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None))
        or getattr(get_current_trace(), "group_id", None)
    )
    return getattr(agent, "name", None), session


@adapter.guarded
def _begun(span: Span, input: Any) -> Run:
    caller = agent_tool_here()
    if caller and caller.subagent:  # the framework has lost its state, and starts it over
        caller.subagent.end("cancelled")
        caller.subagent = None
    run = Run(span, caller)
    if messages.capturing(span) and not _state(input):
        span.set(input_messages=messages.inputs(input))
    return run


@adapter.guarded
def _continued(state: Any) -> Run | None:
    if state is None:
        return None
    if (caller := agent_tool_here()) and (run := caller.subagent):
        caller.subagent = None
        return run
    if pause := _saved_state.carried(state):
        _saved_state.attach(state, None)  # the framework moves the state on, so the token is spent
        return Run.resume(pause["token"], pause["decisions"])
    return None


@adapter.guarded
def _returned(run: Run, result: Any, state: Any) -> None:
    if result.interruptions or getattr(result, "checkpoint_reason", None):
        token = run.pause(result.interruptions)
        _saved_state.attach(result, token)
        if state is not None:
            _saved_state.attach(state, token)
        return
    if messages.capturing(run.span) and result.final_output is not None:
        answer = {"type": "text", "content": result.final_output}
        run.span.set(output_messages=[messages.output([answer], "stop")])
    if run.span.type.name == "subagent":
        run.span.set(result_summary_present=result.final_output not in (None, ""))
    run.end()


@adapter.guarded
def _raised(run: Run | None, error: BaseException) -> None:
    if run:
        run.end(error=error)


@adapter.guarded
def _follow(run: Run, result: RunResultStreaming, state: Any) -> None:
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

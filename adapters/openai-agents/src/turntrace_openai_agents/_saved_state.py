"""A pause's token, and the person's decisions, on their way from a run's result through its saved state."""

from typing import Any

from agents import RunResult, RunResultStreaming, RunState, ToolApprovalItem
from turntrace_adapterkit.patching import Function, Patch

from ._adapter import adapter
from ._run import decision_key

# A key of our own in the state's JSON. The trace's metadata would travel too, but it is uploaded with the trace.
_KEY = "turntrace"
_ATTRIBUTE = "_turntrace"
SETTLE = "_turntrace_settle"  # on a streamed result until its run's span has ended
_DECISIONS = ("proceed_once", "proceed_always", "cancel")


def attach(holder: Any, token: str | None) -> None:
    """Put a token on a result or a state, or take an old one off."""
    if token:
        vars(holder)[_ATTRIBUTE] = {"token": token, "decisions": {}}
    else:
        vars(holder).pop(_ATTRIBUTE, None)


def carried(holder: Any) -> dict[str, Any] | None:
    return getattr(holder, _ATTRIBUTE, None)


def _to_state(method: Function) -> Function:
    def wrapper(result: Any, *args: Any, **kwargs: Any) -> Any:
        if result.interruptions and (settle := vars(result).get(SETTLE)):
            settle()
        state = method(result, *args, **kwargs)
        if pause := carried(result):
            attach(state, pause["token"])
        return state

    return wrapper


def _to_json(method: Function) -> Function:
    def wrapper(state: Any, *args: Any, **kwargs: Any) -> Any:
        saved = method(state, *args, **kwargs)
        if pause := carried(state):
            saved[_KEY] = {**pause, "decisions": {**pause["decisions"]}}
        return saved

    return wrapper


def _from_json(method: Function) -> Function:
    async def wrapper(initial_agent: Any, state_json: Any, **options: Any) -> Any:
        pause = state_json.get(_KEY) if isinstance(state_json, dict) else None
        loading = method(initial_agent, state_json, **options)
        del state_json, options  # the framework keeps its payloads out of tracebacks, and so do we
        state = await loading
        if isinstance(pause, dict):
            _restore(state, pause)
        return state

    return wrapper


@adapter.guarded
def _restore(state: Any, pause: dict[str, Any]) -> None:
    attach(state, pause.get("token"))
    if (restored := carried(state)) and isinstance(decisions := pause.get("decisions"), dict):
        restored["decisions"] = {key: value for key, value in decisions.items() if value in _DECISIONS}


def _approve(method: Function) -> Function:
    def wrapper(state: Any, approval_item: Any, always_approve: bool = False, **options: Any) -> None:
        method(state, approval_item, always_approve, **options)
        _note(state, approval_item, "proceed_always" if always_approve else "proceed_once", always_approve)

    return wrapper


def _reject(method: Function) -> Function:
    def wrapper(state: Any, approval_item: Any, always_reject: bool = False, **options: Any) -> None:
        method(state, approval_item, always_reject, **options)
        _note(state, approval_item, "cancel", always_reject)

    return wrapper


@adapter.guarded
def _note(state: Any, item: ToolApprovalItem, decision: str, always: bool) -> None:
    if pause := carried(state):
        items = [item]
        if always:
            items += [other for other in state.get_interruptions() if _same_tool(item, other)]
        own, *others = [decision_key(each.name, each.call_id) for each in items]
        # A new dict, since a copy of the state shares the old one.
        decisions = {**dict.fromkeys(others, decision), **pause["decisions"], own: decision}
        vars(state)[_ATTRIBUTE] = {**pause, "decisions": decisions}


def _same_tool(one: ToolApprovalItem, other: ToolApprovalItem) -> bool:
    return one.agent is other.agent and one.qualified_name == other.qualified_name


PATCHES = [
    Patch(RunResult, "to_state", _to_state),
    Patch(RunResultStreaming, "to_state", _to_state),
    Patch(RunState, "to_json", _to_json),
    Patch(RunState, "from_json", _from_json, parameters=("initial_agent", "state_json")),
    Patch(RunState, "approve", _approve, parameters=("approval_item", "always_approve")),
    Patch(RunState, "reject", _reject, parameters=("approval_item", "always_reject")),
]

"""What an agent's run is to the code around it: a turn, a subagent, or a background subagent."""

import turntrace
from turntrace import Span
from turntrace_subagent import subagent

_TOOL_TYPES = ("tool", "tool.execution")


def agent_span(name: str | None, session_id: str | None = None) -> Span:
    """The span, not yet started, for an agent's run that begins here.

    A run that begins inside live work is a subagent. It is a background one if its tool's function has returned.
    """
    here = turntrace.current()
    if here is not None and here.outcome and here.type.name in _TOOL_TYPES:
        tool = here if here.type.name == "tool" else here.nearest("tool")
        return subagent(name or "agent", kind="background", parent=tool)
    if here is None or not in_live_turn():
        return turntrace.interaction(session_id, agent=name)
    return subagent(name or "agent")


def in_live_turn() -> bool:
    """Whether this code runs inside a turn or a subagent that has not ended."""
    here = turntrace.current()
    if here is None:
        return False
    return here.outcome is None or (here.scope is not None and here.scope.outcome is None)


def launching_tool() -> Span | None:
    """The execution, or failing that the tool call, whose code this is."""
    here = turntrace.current()
    if here is None or here.type.scope:
        return None
    if here.type.name in _TOOL_TYPES:
        return here
    return here.nearest("tool.execution") or here.nearest("tool")

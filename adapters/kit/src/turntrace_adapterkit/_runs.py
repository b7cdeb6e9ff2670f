"""What an agent's run is to the code around it: a turn, a subagent, or a background subagent."""

import sys
import threading
import time
from traceback import walk_stack

import turntrace
from turntrace import Span
from turntrace_subagent import subagent
from turntrace_tools import execution

_RUNNER = "adapterkit.runner"
_GRACE_SECONDS = 0.025
_GRACE_LOOP_STEPS = 3
_WAITING = {"wait", "join", "_wait_for_tstate_lock", "select", "_poll"}


def executing(tool: Span | None = None) -> Span:
    """The execution span for a tool's function. Make it in the thread and task that are about to call the function."""
    span = execution(parent=tool)
    span.state[_RUNNER] = _runner()
    return span


def agent_span(name: str | None, session_id: str | None = None) -> Span:
    """The span, not yet started, for an agent's run that begins here.

    A run that begins inside live work is a subagent. It is a background one if its tool's function has returned.
    """
    here = turntrace.current()
    if here is None:
        return turntrace.interaction(session_id, agent=name)
    _let_tool_return(here)
    if here.outcome and here.type.name in ("tool", "tool.execution"):
        tool = here if here.type.name == "tool" else here.nearest("tool")
        return subagent(name or "agent", kind="background", parent=tool)
    if here.outcome and (here.scope is None or here.scope.outcome):
        return turntrace.interaction(session_id, agent=name)
    return subagent(name or "agent")


async def agent_span_async(name: str | None, session_id: str | None = None) -> Span:
    """`agent_span` for a coroutine: a tool that has just made this task gets a few steps in which to return."""
    import asyncio

    here = turntrace.current()
    if here and (runner := here.state.get(_RUNNER)) and runner[1] and runner != _runner():
        for _ in range(_GRACE_LOOP_STEPS):
            if not here.outcome:
                await asyncio.sleep(0)
    return agent_span(name, session_id)


def _runner() -> tuple[int, int | None]:
    try:
        task = sys.modules["asyncio"].current_task()  # slow to import, and without it there is no task
    except (KeyError, AttributeError, RuntimeError):
        task = None
    return threading.get_ident(), id(task) if task else None


def _let_tool_return(here: Span) -> None:
    """A new thread takes the interpreter from the tool that started it, so see first whether that returns or waits."""
    thread = here.state.get(_RUNNER, (None,))[0]
    if thread in (None, threading.get_ident()):
        return
    deadline = time.monotonic() + _GRACE_SECONDS
    while not here.outcome and time.monotonic() < deadline and not _is_waiting(thread):
        time.sleep(0.0002)


def _is_waiting(thread: int) -> bool:
    frame = sys._current_frames().get(thread)  # noqa: SLF001
    calls = [frame.f_code.co_qualname for frame, _ in walk_stack(frame)] if frame else []
    return bool(calls) and calls[0].rpartition(".")[2] in _WAITING and "Thread.start" not in calls[:4]

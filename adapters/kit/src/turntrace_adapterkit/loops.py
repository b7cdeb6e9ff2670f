"""A loop on a model client is a turn. This module is the plugin `loops`.

When an answer asks for tools and a later request ends with their results, both belong to one turn, and the time between
them is the tools'. Only ids and names are read for that.
"""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import turntrace
from turntrace import Config, Span, hookimpl

from ._open_calls import OpenCalls, ToolRef
from ._other_tracers import CallSite
from ._requests import open_request
from ._steps import INFERRED, REAL_TOOLS, Step, end_if_unanswered, note_real_tool

__all__ = ["Step", "ToolRef", "begin", "start_side_request", "turn_waiting_for"]

_WAITING = "loops.waiting"

_config: Config | None = None
# The answers of inferred turns. Those in the app's own turn wait in its `state`, and cannot match another turn's.
_waiting: OpenCalls[Step] = OpenCalls()
_latest_here: ContextVar[Step | None] = ContextVar("turntrace-latest-step", default=None)


def begin(results: Sequence[ToolRef], after: Step | None = None, conversation: Sequence[Any] = ()) -> Step | None:
    """The step for a chat request that is about to be sent and ends with these results, or None if loops are off.

    `after` is the step whose calls the results answer, for a caller that knows it. `conversation` is the request's
    messages, by which it is known as a repeat of one that was left unfinished.
    """
    if _config is None or not _config.in_force or _config.providers.tracer is None:
        return None
    around = _enclosing_work()
    if around is not None and _WAITING not in around.state:
        around.state.setdefault(_WAITING, OpenCalls())  # other threads may be here too
    waiting = _waiting if around is None else around.state[_WAITING]
    previous = _claim(waiting, results, after) if results else None
    if around is not None:
        step = Step(around, waiting)
    else:
        site = CallSite()
        step = Step(previous.holder if previous else _start_turn(site, conversation), waiting, site)
        _latest_here.set(step)
    if previous:
        request = open_request()  # another layer may have started the request's span already
        step.follow(previous, results, request.start_time if request else None)
    return step


def start_side_request(make: Callable[[Span | None], Span]) -> Span:
    """Start a request that is no chat, given its parent. Between an answer and its results, a tool has made it."""
    step = _latest_here.get()
    if step is None or _enclosing_work() is not None or not step.is_running_tools_at(site := CallSite()):
        return make(None).start()
    request = make(step.parent).start()
    request.set_attribute(INFERRED, True)
    site.mark_same_call(request)
    step.add_side_request(request)
    return request


def turn_waiting_for(call: ToolRef) -> Span | None:
    """The inferred turn whose latest answer asks for this tool. Of several, the one that last called from here."""
    steps = _waiting.asking_for(call)
    if (latest := _latest_here.get()) and latest in steps:
        steps = [latest]
    return steps[0].holder if len(steps) == 1 and not steps[0].is_doubtful else None


def _enclosing_work() -> Span | None:
    """The turn or subagent that this code runs in, or else a live span that is in neither."""
    here = turntrace.current()
    if here is None or here.type.scope:
        return here
    return here.scope or (None if here.outcome else here)


def _start_turn(site: CallSite, conversation: Sequence[Any]) -> Span:
    """A turn whose call failed has been written, as nobody knew that the app would try again. A retry continues it."""
    turn, latest = turntrace.interaction(), _latest_here.get()
    if latest and latest.is_repeated_by(conversation, site):
        turn.start_after(latest.holder)
    else:
        site.start_turn(turn)
    turn.set(inferred=True)
    turn.when_abandoned(end_if_unanswered)
    return turn


def _claim(waiting: OpenCalls[Step], results: Sequence[ToolRef], after: Step | None) -> Step | None:
    """Take the one step whose calls these results answer."""
    if after is not None and waiting.remove(after):
        return None if after.is_doubtful else after
    matches = []
    for step in waiting.answered_by(results):
        if step.is_stale():
            waiting.remove(step)
        else:
            matches.append(step)
    if len(matches) > 1:
        # Nothing is inferred. They stay, so that the results which are still to come are not taken for a later turn's.
        for step in matches:
            step.doubt()
        if any(step.calls != matches[0].calls for step in matches):
            return None  # if they are all alike, it does not matter which of them we count as answered
    if matches and waiting.remove(matches[-1]) and not matches[-1].is_doubtful:
        return matches[-1]
    return None


@hookimpl
def turntrace_configure(config: Config) -> None:
    global _config
    _config = config


@hookimpl
@turntrace.only_for(lambda span_type: span_type.name == "tool")
def turntrace_span_start(span: Span) -> None:
    holder = span.scope or span.parent
    if holder and REAL_TOOLS in holder.state:  # only where a client has made a call
        note_real_tool(holder, span)


@hookimpl
def turntrace_orphan_parent(span: Span) -> Span | None:
    """A real tool span outside any turn joins the inferred turn that is waiting for that tool."""
    if span.type.name != "tool" or not _waiting:
        return None
    return turn_waiting_for(ToolRef.of(span.fields.get("call_id"), span.fields.get("name")))


def _forget_the_parents_turns() -> None:
    global _waiting
    _waiting = OpenCalls()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_turns)

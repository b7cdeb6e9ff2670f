"""Tool calls that a recovered DBOS workflow only reads back from its record.

DBOS runs the workflow's code again, and answers each step that has run before without running it. A call all of whose
steps are answered in that way is marked as a duplicate of the one that did the work.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import turntrace
from turntrace import Span
from turntrace_adapterkit.patching import Function, OnImport, Patch

_ASKED, _RAN = "pydantic-ai.step_asked", "pydantic-ai.step_ran"


def mark_if_replayed(span: Span) -> None:
    """Call with a tool's span or its execution, before it ends."""
    if _ASKED in span.state and _RAN not in span.state:
        span.set_attribute("turntrace.duplicate", True)


def _note(fact: str) -> None:
    if here := turntrace.current():
        for span in (here, here.nearest("tool.execution"), here.nearest("tool")):
            if span:
                span.state[fact] = True


def _noting(fact: str, function: Any) -> Any:
    if not inspect.isfunction(function):
        return function

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _note(fact)
        return function(*args, **kwargs)

    async def awrapper(*args: Any, **kwargs: Any) -> Any:
        _note(fact)
        return await function(*args, **kwargs)

    return functools.wraps(function)(awrapper if inspect.iscoroutinefunction(function) else wrapper)


def _step(original: Function) -> Function:
    def step(*args: Any, **kwargs: Any) -> Callable[[Function], Function]:
        make_step = original(*args, **kwargs)

        def decorate(function: Function) -> Any:
            if not inspect.isfunction(function):
                return make_step(function)
            return _noting(_ASKED, make_step(_noting(_RAN, function)))

        return decorate

    return step


PATCHES = [OnImport("dbos", lambda dbos: [Patch(dbos.DBOS, "step", _step)])]

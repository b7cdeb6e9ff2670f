"""A run that the app starts while it holds another open, with `iter` or `run_stream`, is beside it and not inside it.

An async generator that yields from such a block leaves the run current in its reader, which may go on to a new turn.
"""

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import turntrace
from opentelemetry import context
from pydantic_ai import RunContext

from ._run import AgentRun

_OUTSIDE, _IN_BLOCK = "pydantic-ai.outside", "pydantic-ai.in_block"


def beside_open_block(begin: Callable[[], AgentRun]) -> AgentRun:
    here = turntrace.current()
    is_in_block = here is not None and _IN_BLOCK in here.state and here.state[_IN_BLOCK] == _run_contexts()
    outside = here.state[_OUTSIDE] if here and is_in_block else context.get_current()
    token = context.attach(outside)
    try:
        run = begin()
    finally:
        context.detach(token)
    run.span.state[_OUTSIDE] = outside
    return run


def note_block(run: AgentRun) -> None:
    """Call as the app's block begins."""
    run.span.state[_IN_BLOCK] = _run_contexts()


def _run_contexts() -> dict[Any, int]:
    """The `RunContext` in each context variable that has one. The framework changes them for every step of a run."""
    return {variable: id(value) for variable, value in copy_context().items() if isinstance(value, RunContext)}

"""A run that the app starts while it holds another open, with `iter` or `run_stream`, is beside it and not inside it.

An async generator that yields from such a block leaves the run current in its reader, which may go on to a new turn.
"""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import suppress

import turntrace
from opentelemetry import context

from ._run import AgentRun

_BLOCK = "pydantic-ai.block"


def beside_open_block(begin: Callable[[], AgentRun]) -> AgentRun:
    place, here = _place(), turntrace.current()
    block = here and here.state.get(_BLOCK)
    outside = block[1] if block and block[0] == place else context.get_current()
    token = context.attach(outside)
    try:
        run = begin()
    finally:
        context.detach(token)
    run.span.state[_BLOCK] = place, outside
    return run


def _place() -> tuple[int | None, int]:
    """The task, and how deep in the framework's steps it is. A function that a step calls is deeper than the block."""
    task, depth, frame = None, 0, inspect.currentframe()
    with suppress(RuntimeError):  # trio
        task = id(asyncio.current_task())
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        depth += module.startswith("pydantic_ai.") and not module.startswith("pydantic_ai.agent")
        frame = frame.f_back
    return task, depth

"""The actions of a `ComputerTool`. Each is a tool call, such as `computer.click`."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents import AsyncComputer, Computer
from turntrace_adapterkit.patching import Function, Overrides

from ._run import AgentRun

_ACTIONS = ("click", "double_click", "drag", "keypress", "move", "screenshot", "scroll", "type", "wait")


@contextmanager
def _acting(action: str, arguments: tuple[Any, ...]) -> Iterator[None]:
    if not (run := AgentRun.here()):  # as when one action calls another
        yield
        return
    call = run.call(f"computer.{action}", None, arguments or None)
    with call.open(), call.executing():
        yield


def _action(action: str, method: Function) -> Function:
    def wrapper(computer: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _acting(action, args):
            return method(computer, *args, **kwargs)

    async def awrapper(computer: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _acting(action, args):
            return await method(computer, *args, **kwargs)

    return awrapper if inspect.iscoroutinefunction(method) else wrapper


_WRAPS = {action: functools.partial(_action, action) for action in _ACTIONS}
PATCHES = [Overrides(Computer, _WRAPS), Overrides(AsyncComputer, _WRAPS)]

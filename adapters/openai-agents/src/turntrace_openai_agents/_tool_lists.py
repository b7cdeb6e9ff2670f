"""Giving each callback its stand-in when an agent lists its tools.

That reaches tools made before `configure()`, and comes before the framework notes which callback it asks approval for.
"""

import functools
from typing import Any

from agents import AgentBase, Handoff
from turntrace_adapterkit.patching import Function, Overrides, Patch

from . import _function_tools, _other_tools
from ._adapter import adapter
from ._stand_ins import CallableStandIn, Callback

_CALLBACKS = [*_function_tools.CALLBACKS, *_other_tools.CALLBACKS]


def _get_all_tools(method: Function) -> Function:
    async def wrapper(agent: Any, /, *args: Any, **kwargs: Any) -> Any:
        tools = await method(agent, *args, **kwargs)
        if adapter.on:
            _stand_in(*tools, *getattr(agent, "handoffs", ()))
        return tools

    return wrapper


def _init_handoff(method: Function) -> Function:
    def wrapper(handoff: Any, /, *args: Any, **kwargs: Any) -> None:
        method(handoff, *args, **kwargs)
        if adapter.on:
            _stand_in(handoff)

    return wrapper


@functools.lru_cache(256)
def _callbacks_of(owner: type) -> list[Callback]:
    return [callback for callback in _CALLBACKS if issubclass(owner, callback.owner)]


@adapter.guarded
def _stand_in(*owners: Any) -> None:
    """Two threads may do this at once: each then wraps the same callback, and either stand-in will do."""
    for owner in owners:
        for _, field, around, kind in _callbacks_of(owner.__class__):
            value = getattr(owner, field)
            if type(value) is kind:
                if value.turntrace_owner is owner:
                    continue
                value = value.__wrapped__  # its tool is a copy of another
            if callable(value) if kind is CallableStandIn else value is not None:
                vars(owner)[field] = kind(value, owner, around)


PATCHES = [
    Patch(AgentBase, "get_all_tools", _get_all_tools),
    Overrides(AgentBase, {"get_all_tools": _get_all_tools}),
    Patch(Handoff, "__init__", _init_handoff),  # an agent that is listed as a handoff gets a new one at each step
]

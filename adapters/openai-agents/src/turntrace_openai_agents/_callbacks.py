"""The app's code that tools and handoffs hold in their fields.

Each gets a stand-in when an agent lists its tools. That reaches tools made before `configure()`, and comes before the
framework notes which callback it asks approval for.
"""

import copy
import functools
import threading
from typing import Any

import wrapt
from agents import AgentBase, Handoff
from turntrace_adapterkit.patching import Function, wrap_method

from . import adapter
from ._overrides import wrap_overrides


class StandIn(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    """Equal to what it stands in for, and of its class."""

    def __init__(self, value: Any, owner: Any, around: Function) -> None:
        super().__init__(value)
        self._self_owner, self._self_around = owner, around

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return next, (iter([self.__wrapped__]),)  # a pickle holds the callback alone

    def __copy__(self) -> Any:
        return copy.copy(self.__wrapped__)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        value = copy.deepcopy(self.__wrapped__, memo)
        return type(self)(value, memo.get(id(self._self_owner), self._self_owner), self._self_around)

    def _self_call(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs) if kwargs else self._self_around(self._self_owner, function, *args)


class CallableStandIn(StandIn):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._self_call(self.__wrapped__, *args, **kwargs)


_fields: list[tuple[type, str, Function, type[StandIn]]] = []
_lock = threading.RLock()


def intercept(owner: type, field: str, around: Function, kind: type[StandIn] = CallableStandIn) -> None:
    """Have the framework's calls of this field go to `around(owner, function, *args)`."""
    _fields.append((owner, field, around, kind))


def install() -> None:
    wrap_method(AgentBase, "get_all_tools", _get_all_tools)
    wrap_overrides(AgentBase, {"get_all_tools": _get_all_tools})
    wrap_method(Handoff, "__init__", _init_handoff)  # an agent that is listed as a handoff gets a new one at each step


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
def _fields_of(owner: type) -> list[tuple[str, Function, type[StandIn]]]:
    return [(field, around, kind) for base, field, around, kind in _fields if issubclass(owner, base)]


@adapter.guarded
def _stand_in(*owners: Any) -> None:
    with _lock:
        for owner in owners:
            for field, around, kind in _fields_of(owner.__class__):
                value = getattr(owner, field)
                if type(value) is kind:
                    if value._self_owner is owner:
                        continue
                    value = value.__wrapped__  # its tool is a copy of another
                if callable(value) if kind is CallableStandIn else value is not None:
                    vars(owner)[field] = kind(value, owner, around)

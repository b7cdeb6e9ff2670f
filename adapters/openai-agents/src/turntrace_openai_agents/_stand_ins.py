"""Proxies for the app's callbacks, which tools and handoffs hold in their fields."""

import copy
import functools
from typing import Any, NamedTuple

import wrapt
from turntrace_adapterkit.patching import Function


class StandIn(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    """Equal to what it stands in for, and of its class."""

    def __init__(self, value: Any, owner: Any, around: Function) -> None:
        super().__init__(value)
        self._self_owner, self._self_around = owner, around

    @property
    def turntrace_owner(self) -> Any:
        return self._self_owner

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


class EditorStandIn(StandIn):
    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_edit = name in ("create_file", "update_file", "delete_file")
        return functools.partial(self._self_call, found) if is_edit else found


class Callback(NamedTuple):
    """A field whose calls go to `around(owner, function, *args)`."""

    owner: type
    field: str
    around: Function
    kind: type[StandIn] = CallableStandIn

"""Two ways to get between the framework and the app's code, also for objects that were made before `configure()`."""

import copy
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import wrapt

Function = Callable[..., Any]
_wrappers: WeakSet[Function] = WeakSet()


def wrap_method(owner: type, name: str, wrap: Callable[[Function], Function]) -> None:
    """The wrapper is a plain function, since the framework compares methods by identity and wrapt's would differ."""
    method = vars(owner)[name]
    if isinstance(method, classmethod | staticmethod):
        setattr(owner, name, type(method)(functools.wraps(method.__func__)(wrap(method.__func__))))
    elif inspect.isfunction(method) and method not in _wrappers and (wrapper := wrap(method)) is not method:
        _wrappers.add(wrapper)
        setattr(owner, name, functools.wraps(method)(wrapper))


def wrap_overrides(base: type[Any], wraps: Mapping[str, Callable[[Function], Function]]) -> None:
    """Wrap these methods wherever a subclass, present or future, has its own or takes them from a mixin."""

    def visit(subclass: Any) -> None:
        for name, wrap in wraps.items():
            owner = next(kind for kind in subclass.__mro__ if name in vars(kind))
            if owner is not base and inspect.isfunction(vars(owner)[name]):
                wrap_method(owner, name, wrap)
        for further in subclass.__subclasses__():
            visit(further)

    def on_subclass(subclass: Any, /, **options: Any) -> None:
        earlier.__func__(subclass, **options) if earlier else super(base, subclass).__init_subclass__(**options)
        visit(subclass)

    earlier = vars(base).get("__init_subclass__")
    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
    visit(base)


class StandIn(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    """What the framework gets when it reads a `Callback` field."""

    def __init__(self, value: Any, owner: Any, field: "Callback") -> None:
        super().__init__(value)
        self._self_owner, self._self_field = owner, field

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._self_field.stand_in, (self._self_owner,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._self_field.stand_in(copy.deepcopy(self._self_owner, memo))

    def through(self, function: Function, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            return function(*args, **kwargs)
        return self._self_field.around(self._self_owner, function, *args)


class CallableStandIn(StandIn):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.through(self.__wrapped__, *args, **kwargs)


class Callback:
    """A dataclass field that holds the app's code. The framework's calls of it go to `around(owner, function, *args)`.

    The app still reads, copies and compares what it put there.
    """

    def __init__(self, owner: type, name: str, around: Function, kind: type[StandIn] = CallableStandIn) -> None:
        self.around, self._owner, self._name, self._kind = around, owner, name, kind
        self._default = vars(owner).get(name)
        # The framework checks that a callback is still the one it asked approval for, so a stand-in is reused.
        self._in_use: WeakValueDictionary[tuple[int, int], StandIn] = WeakValueDictionary()
        self._lock = threading.RLock()
        setattr(owner, name, self)

    def __reduce__(self) -> Any:
        return inspect.getattr_static, (self._owner, self._name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self._default
        if sys._getframe(1).f_globals.get("__name__", "").startswith("agents."):  # documented, despite its name
            return self.stand_in(instance)
        return vars(instance).get(self._name, self._default)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value.__wrapped__ if isinstance(value, StandIn) else value

    def __delete__(self, instance: Any) -> None:
        del vars(instance)[self._name]

    def stand_in(self, instance: Any) -> Any:
        value = vars(instance).get(self._name, self._default)
        if value is None or (self._kind is CallableStandIn and not callable(value)):
            return value
        key = id(instance), id(value)
        with self._lock:
            if (found := self._in_use.get(key)) is None:
                found = self._in_use[key] = self._kind(value, instance, self)
        return found

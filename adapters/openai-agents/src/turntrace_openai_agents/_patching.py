"""Wrapping the framework's methods, and the app's overrides of them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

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

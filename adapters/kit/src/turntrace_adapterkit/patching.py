"""Wrapping a framework's public methods, and the app's overrides of them.

The wrappers are plain functions: frameworks find out what a class overrides by comparing methods with `is`, which
wrapt's proxies fail.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

Function = Callable[..., Any]
_wrappers: WeakSet[Function] = WeakSet()


def wrap_method(owner: type, name: str, wrap: Callable[[Function], Function]) -> None:
    """Replace a method with `wrap(method)`, unless it is one of our wrappers already."""
    method = inspect.getattr_static(owner, name)
    if isinstance(method, classmethod | staticmethod):
        setattr(owner, name, type(method)(functools.wraps(method.__func__)(wrap(method.__func__))))
    elif inspect.isfunction(method) and method not in _wrappers and (wrapper := wrap(method)) is not method:
        _wrappers.add(wrapper)
        setattr(owner, name, functools.wraps(method)(wrapper))


def each_subclass(base: Any, visit: Callable[[type], object]) -> None:
    """Visit the subclasses that exist, and each later one as it is defined."""
    own = vars(base).get("__init_subclass__")

    def on_subclass(cls: Any, /, **options: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**options)
        visit(cls)

    base.__init_subclass__ = classmethod(on_subclass)
    found = base.__subclasses__()
    for cls in found:
        visit(cls)
        found += cls.__subclasses__()

"""Wrapping the framework's public methods.

pydantic-ai has no global extension point, and a capability added to each run would be seen: it shows in
`ctx.capabilities` and in the framework's telemetry, and durable runs refuse it. The wrappers are plain functions,
because the framework finds out what a class overrides by comparing methods with `is`, which proxies fail.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._plugin import adapter

Method = Callable[..., Any]
_WRAPPED = "_turntrace_wrapper"


def wrap(cls: type, name: str, make: Callable[[Method], Method]) -> None:
    """Replace a method with `make(method)`, unless it is one of our wrappers already."""
    method = inspect.getattr_static(cls, name)
    if inspect.isfunction(method) and getattr(method, _WRAPPED, None) is not method:
        wrapper = functools.wraps(method)(make(method))
        setattr(wrapper, _WRAPPED, wrapper)
        setattr(cls, name, wrapper)


def each_subclass(base: Any, visit: Callable[[type], None]) -> None:
    """Visit the subclasses that exist, and each later one as it is defined."""
    visit, own = adapter.guarded(visit), vars(base).get("__init_subclass__")

    def on_subclass(cls: Any, /, **kwargs: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**kwargs)
        visit(cls)

    base.__init_subclass__ = classmethod(on_subclass)
    found = base.__subclasses__()
    for cls in found:
        visit(cls)
        found += cls.__subclasses__()


def is_built_in(thing: type | Method) -> bool:
    return (thing.__module__ or "").startswith("pydantic_ai.")


def apps_own(cls: type, name: str) -> bool:
    """Whether a class gets this method from the app's code, not the framework's."""
    method = inspect.getattr_static(cls, name, None)
    return inspect.iscoroutinefunction(method) and not is_built_in(method)

"""Wrapping the app's overrides of the framework's methods."""

import inspect
from collections.abc import Callable, Mapping

from turntrace_adapterkit.patching import Function, each_subclass, wrap_method


def wrap_overrides(base: type, wraps: Mapping[str, Callable[[Function], Function]]) -> None:
    """Wrap these methods wherever a subclass, present or future, has its own or takes them from a mixin."""

    def visit(subclass: type) -> None:
        for name, wrap in wraps.items():
            owner = next(kind for kind in subclass.__mro__ if name in vars(kind))
            if owner is not base and inspect.isfunction(vars(owner)[name]):
                wrap_method(owner, name, wrap)

    each_subclass(base, visit)

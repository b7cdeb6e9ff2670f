"""What an adapter changes in its library, as a list that can be checked before any of it is applied.

A wrapper is made by a function that takes the original and returns its replacement. Prefer plain functions to wrapt's
proxies: frameworks find out what a class overrides by comparing methods with `is`, which a proxy fails.
"""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import turntrace

__all__ = ["AnyPatch", "Function", "OnImport", "Overrides", "Patch", "Wrap", "function_name", "has_parameter"]

type Function = Callable[..., Any]
type Wrap = Callable[[Function], Function]

_made_by: WeakKeyDictionary[Function, Wrap] = WeakKeyDictionary()


@dataclass(frozen=True)
class Patch:
    """Replace a class's method, or a module's function, with `wrap(original)`."""

    owner: Any
    name: str
    wrap: Wrap
    parameters: Sequence[str] = ()
    """The parameters that the wrapper relies on by name."""
    optional: bool = False
    """Some of the accepted versions do not have it."""

    def check(self) -> None:
        if self.optional and not hasattr(self.owner, self.name):
            return
        function = _required(self.owner, self.name)
        for parameter in self.parameters:
            if not has_parameter(function, parameter):
                raise LookupError(f"{self.owner.__name__}.{self.name} has no parameter {parameter!r}")

    def apply(self) -> None:
        if hasattr(self.owner, self.name):
            _wrap_method(self.owner, self.name, self.wrap)


@dataclass(frozen=True)
class Overrides:
    """Wrap these methods wherever a subclass of `base`, present or future, has its own or takes them from a mixin."""

    base: type
    wraps: Mapping[str, Wrap]
    where: Callable[[type, Function], bool] | None = None
    """Given a subclass and its method, says whether to wrap it."""

    def check(self) -> None:
        for name in self.wraps:
            _required(self.base, name)

    def apply(self) -> None:
        _each_subclass(self.base, self._visit)

    def _visit(self, subclass: type) -> None:
        try:
            for name, wrap in self.wraps.items():
                owner = next(kind for kind in subclass.__mro__ if name in vars(kind))
                method = vars(owner)[name]
                if owner in self.base.__mro__ or not inspect.isfunction(method):
                    continue
                if self.where is None or self.where(subclass, method):
                    _wrap_method(owner, name, wrap)
        except Exception as error:  # this runs inside the app's `class` statement
            turntrace.report_failure(f"wrapping a subclass of {self.base.__name__}", error)


@dataclass(frozen=True)
class OnImport:
    """Patches for a module that the library loads late or never. They are checked together once it is there."""

    module: str
    patches: Callable[[Any], Iterable[AnyPatch]]


type AnyPatch = Patch | Overrides | OnImport


def function_name(function: object) -> str:
    """A name for any callable that the app gives its framework."""
    return str(getattr(function, "__name__", type(function).__name__))


def has_parameter(function: Function, name: str) -> bool:
    # Evaluating the annotations would fail on a name that only type checkers see, and would run lazy imports.
    return name in inspect.signature(function, annotation_format=Format.STRING).parameters


def _required(owner: Any, name: str) -> Function:
    found: Function | None = getattr(owner, name, None)
    if not callable(found):
        raise LookupError(f"{owner.__name__} has no function {name!r}")
    return found


def _wrap_method(owner: Any, name: str, wrap: Wrap) -> None:
    """Replace a method with `wrap(method)`, unless that has been done."""
    found = inspect.getattr_static(owner, name)
    method = _as_function(owner, found)
    if type(method) is FunctionType and _made_by.get(method) is wrap:
        return
    wrapper = wrap(method)
    if wrapper is method:
        return
    if type(wrapper) is FunctionType:  # a proxy passes for a function with `isinstance`, and needs none of this
        _made_by[functools.update_wrapper(wrapper, method)] = wrap
    setattr(owner, name, found.__class__(wrapper) if isinstance(found, classmethod | staticmethod) else wrapper)


def _as_function(owner: Any, found: Any) -> Any:
    """What a class or a module holds, as a function that takes `self` or `cls` like any other argument."""
    is_proxy = type(found) is not found.__class__
    if not (is_proxy and isinstance(owner, type)):
        return found.__func__ if isinstance(found, classmethod | staticmethod) else found
    # Another instrumentation came first. Its proxy tells `self` from the other arguments only once it is bound.
    if isinstance(found, classmethod):
        return functools.wraps(found.__func__)(lambda cls, /, *args, **kw: found.__get__(None, cls)(*args, **kw))
    return found.__get__(None, owner)


def _each_subclass(base: Any, visit: Callable[[type], object]) -> None:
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

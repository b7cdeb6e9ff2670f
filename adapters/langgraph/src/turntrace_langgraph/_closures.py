"""`create_agent` keeps its middleware's methods in closures, where wrapping their class later does not reach them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any


def is_langchains(function: Any) -> bool:
    """Whether it is one of the functions that `create_agent` builds around middleware."""
    home = function.__globals__.get("__name__", "") if isinstance(function, FunctionType) else ""
    return home.startswith(("langchain.agents.factory", "langsmith."))


def rebind_methods(functions: Iterable[Any], names: Collection[str]) -> None:
    """In these functions and in all that they hold, replace each method of these names with its class's wrapper."""
    pending, seen = list(filter(is_langchains, functions)), set()
    while pending:
        seen.add(function := pending.pop())
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable was never set
                value = cell.cell_contents
                if isinstance(value, MethodType):
                    cell.cell_contents = _wrapper_of(value, names)
                elif is_langchains(value) and value not in seen:
                    pending.append(value)


def _wrapper_of(method: MethodType, names: Collection[str]) -> Any:
    for name in names:
        current = getattr(method.__self__, name, None)
        if getattr(current, "__wrapped__", None) is method.__func__:
            return current
    return method

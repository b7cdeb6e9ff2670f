"""Which functions a `Hooks` capability has for an event. It has no public way to ask, so we watch them arrive."""

import functools
import weakref
from collections.abc import Iterable
from typing import Any

from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ToolCallPart
from turntrace_adapterkit.patching import Function, Patch, function_name

# For each `hooks.on` and event: the name of each function, and the tools that it is limited to.
_seen: weakref.WeakKeyDictionary[Any, dict[str, list[tuple[str, Any]]]] = weakref.WeakKeyDictionary()


def patches(events: Iterable[str]) -> list[Patch]:
    by_keyword = {event.removeprefix("wrap_").removeprefix("on_"): event for event in events}
    on = type(Hooks[Any]().on)
    decorators = [Patch(on, keyword, functools.partial(_decorator, event)) for keyword, event in by_keyword.items()]
    return [*decorators, Patch(Hooks, "__init__", functools.partial(_constructor, by_keyword))]


def is_known(hooks: Hooks[Any]) -> bool:
    """False for one that was made before `configure()`."""
    return hooks.on in _seen


def name_of(hooks: Hooks[Any], event: str, call: ToolCallPart | None) -> str | None:
    """The name for the span of an event, or None if no function will run."""
    if (seen := _seen.get(hooks.on)) is None:
        return hooks.id or "Hooks"
    functions = seen.get(event, ())
    return ", ".join(name for name, tools in functions if tools is None or (call and call.tool_name in tools)) or None


def _note(on: Any, event: str, function: Any, tools: Any = None) -> None:
    if on in _seen:
        _seen[on].setdefault(event, []).append((function_name(function), tools))


def _constructor(by_keyword: dict[str, str], original: Function) -> Function:
    def init(self: Hooks[Any], **kwargs: Any) -> None:
        original(self, **kwargs)
        _seen[self.on] = {}
        for keyword, function in kwargs.items():
            if keyword in by_keyword and function is not None:
                _note(self.on, by_keyword[keyword], function)

    return init


def _decorator(event: str, original: Function) -> Function:
    def register(self: Any, func: Any = None, **options: Any) -> Any:
        if func is None:
            return functools.partial(register, self, **options)
        result = original(self, func, **options)
        _note(self, event, func, options.get("tools"))
        return result

    return register

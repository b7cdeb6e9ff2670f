"""Automatic function calling: the client runs the app's functions between two of its own requests.

It has no hook for that, so it is given a copy of the app's config in which each function is wrapped.
"""

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import wrapt
from google.genai import chats, models, types
from turntrace import Span
from turntrace_adapterkit.messages import get
from turntrace_adapterkit.patching import AnyPatch, Function, Patch
from turntrace_tools import execution, tool

from ._adapter import adapter
from ._api import GenerateContent

latest_call: ContextVar[GenerateContent | None] = ContextVar("turntrace-latest-gemini-call", default=None)
"""The client runs the functions, and sends their results, in the context in which it got the answer."""
_wrappers: WeakSet[Function] = WeakSet()


@adapter.guarded
def _tool_span(name: str, arguments: Any) -> Span | None:
    answer = latest_call.get()
    if answer is None or not adapter.on:
        return None
    answer.ran_a_function = True
    ids = [call.id for call in answer.calls if call.name == name]
    parent = answer.step.parent if answer.step else None
    return tool(name, ids[0] if len(ids) == 1 else None, parent=parent, arguments=arguments)


@contextmanager
def _running(span: Span) -> Iterator[None]:
    answer = latest_call.get()
    try:
        with span, execution():
            yield
    finally:
        latest_call.set(answer)  # the function may have called a model itself


def _traced(function: Function) -> Function:
    def run(*args: Any, **kwargs: Any) -> Any:
        if (span := _tool_span(function.__name__, kwargs)) is None:
            return function(*args, **kwargs)
        with _running(span):
            result = function(*args, **kwargs)
            span.set(result=result)
        return result

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        if (span := _tool_span(function.__name__, kwargs)) is None:
            return await function(*args, **kwargs)
        with _running(span):
            result = await function(*args, **kwargs)
            span.set(result=result)
        return result

    wrapper = functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run)
    _wrappers.add(wrapper)
    return wrapper


def _needs_wrapper(given: Any) -> bool:
    """Any other callable is left as it is, and its calls are inferred as in any loop."""
    return inspect.ismethod(given) or (inspect.isfunction(given) and given not in _wrappers)


@adapter.guarded
def _with_traced_functions(config: Any) -> Any:
    """A copy of the config, or None if it has no function to wrap."""
    given = get(config, "tools")
    if not adapter.on or not isinstance(given, list) or not any(map(_needs_wrapper, given)):
        return None
    update = {"tools": [_traced(each) if _needs_wrapper(each) else each for each in given]}
    return config.model_copy(update=update) if isinstance(config, types.GenerateContentConfig) else config | update


def _pass_config(wrapped: Function, instance: Any, args: Any, kwargs: Any) -> Any:
    if len(args) == 2:  # `send_message(message, config)`; the other methods take only keywords
        args = (args[0], _with_traced_functions(args[1]) or args[1])
    elif (config := kwargs.get("config")) and (config := _with_traced_functions(config)):
        kwargs = {**kwargs, "config": config}
    return wrapped(*args, **kwargs)


_TAKE_A_CONFIG = {
    (models.Models, models.AsyncModels): ("generate_content", "generate_content_stream"),
    (chats.Chats, chats.AsyncChats): ("create",),
    (chats.Chat, chats.AsyncChat): ("send_message", "send_message_stream"),
}
FUNCTION_PATCHES: list[AnyPatch] = [
    Patch(owner, name, functools.partial(wrapt.FunctionWrapper, wrapper=_pass_config), ("config",))
    for owners, names in _TAKE_A_CONFIG.items()
    for owner in owners
    for name in names
]

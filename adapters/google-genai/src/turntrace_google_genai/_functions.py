"""Automatic function calling: the client runs the app's functions between two of its own requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from turntrace import Span
from turntrace_adapterkit.patching import AnyPatch, Function, Patch
from turntrace_tools import execution, tool

from ._adapter import adapter
from ._api import GenerateContent

latest_call: ContextVar[GenerateContent | None] = ContextVar("turntrace-latest-gemini-call", default=None)
"""The client runs the functions, and sends their results, in the context in which it got the answer."""


@adapter.guarded
def _tool_span(arguments: Any, function: Function) -> Span | None:
    answer = latest_call.get()
    if answer is None or not adapter.on:
        return None
    answer.ran_a_function = True
    name = function.__name__
    ids = [call.id for call in answer.calls if call.name == name]
    parent = answer.step.parent if answer.step else None
    return tool(name, ids[0] if len(ids) == 1 else None, parent=parent, arguments=arguments)


@contextmanager
def _running(span: Span) -> Iterator[Span]:
    answer = latest_call.get()
    try:
        with span, execution() as work:
            try:
                yield span
            except Exception as error:
                # The client raises an error of its own, which quotes the arguments, in place of the function's.
                work.end_with(error.__context__ or error)
                span.end_with(error.__context__ or error)
                raise
    finally:
        latest_call.set(answer)  # the function may have called a model itself


def _invoke(original: Function) -> Function:
    def invoke(args: Any, function_to_invoke: Function) -> Any:
        if (span := _tool_span(args, function_to_invoke)) is None:
            return original(args, function_to_invoke)
        with _running(span):
            result = original(args, function_to_invoke)
            span.set(result=result)
        return result

    return invoke


def _invoke_async(original: Function) -> Function:
    async def invoke(args: Any, function_to_invoke: Function) -> Any:
        if (span := _tool_span(args, function_to_invoke)) is None:
            return await original(args, function_to_invoke)
        with _running(span):
            result = await original(args, function_to_invoke)
            span.set(result=result)
        return result

    return invoke


def function_patches(module: ModuleType) -> list[AnyPatch]:
    """The client has no public hook for these. Should they move, its functions are still inferred as in any loop."""
    parameters = ("args", "function_to_invoke")
    return [
        Patch(module, "invoke_function_from_dict_args", _invoke, parameters, optional=True),
        Patch(module, "invoke_function_from_dict_args_async", _invoke_async, parameters, optional=True),
    ]

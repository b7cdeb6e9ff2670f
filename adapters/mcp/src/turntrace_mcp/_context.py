"""W3C trace context in a request's `_meta`, for version 1 of the library. Version 2 does the same by itself."""

import importlib
import importlib.metadata
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

import turntrace
from turntrace_adapterkit.patching import AnyPatch, Function, Patch

from ._adapter import adapter

_KEYS = ("traceparent", "tracestate")  # without the baggage, since the server may be a stranger's
_attached: WeakKeyDictionary[object, ExitStack] = WeakKeyDictionary()


def patches() -> list[AnyPatch]:
    if not importlib.metadata.version("mcp").startswith("1."):
        return []
    session = importlib.import_module("mcp.shared.session")
    return [
        Patch(session.BaseSession, "send_request", _send_request, parameters=("request",)),
        # Servers and clients alike handle each request inside `with responder:`.
        Patch(session.RequestResponder, "__enter__", _enter),
        Patch(session.RequestResponder, "__exit__", _exit),
    ]


def _send_request(original: Function) -> Function:
    async def send_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(self, (adapter.on and _with_context(request)) or request, *args, **kwargs)

    return send_request


@adapter.guarded
def _with_context(request: Any) -> Any:
    """A copy of the request, or None if it is to go as it is."""
    context = {key: value for key, value in turntrace.carrier().items() if key in _KEYS}
    params = getattr(getattr(request, "root", None), "params", None)
    if not context or not hasattr(params, "Meta"):
        return None
    assert params
    given = params.meta.model_dump() if params.meta else {}
    if "traceparent" in given:
        return None
    params = params.model_copy(update={"meta": params.Meta(**given | context)})
    return request.model_copy(update={"root": request.root.model_copy(update={"params": params})})


def _enter(original: Function) -> Function:
    def enter(responder: Any) -> Any:
        if adapter.on:
            _attach(responder)
        return original(responder)

    return enter


def _exit(original: Function) -> Function:
    def leave(responder: Any, *details: Any) -> Any:
        with _attached.pop(responder, None) or ExitStack():
            return original(responder, *details)

    return leave


@adapter.guarded
def _attach(responder: Any) -> None:
    if responder.request_meta:
        stack = _attached[responder] = ExitStack()
        stack.enter_context(turntrace.attach(responder.request_meta.model_extra))

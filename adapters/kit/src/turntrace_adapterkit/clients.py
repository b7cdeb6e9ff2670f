"""Tracing a model client. OpenAI's and Anthropic's are built alike: every call goes through the client's `request`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import wrapt
from turntrace_llm.pricing import import_dependencies

from ._adapter import Adapter
from ._attempts import TRANSPORT_PATCHES, Attempts
from ._bodies import Body, Reading, end_call, stream_patches
from ._calls import ModelCall
from ._events import Event, json_of, parse_events
from ._quieting import is_idle, needs_its_own_spans, quiet_official_instrumentor
from ._requests import noted_failure
from .patching import AnyPatch, OnImport, Patch

__all__ = [
    "Attempts",
    "Client",
    "Event",
    "ModelCall",
    "Reading",
    "common_patches",
    "end_call",
    "is_idle",
    "is_tracing",
    "needs_its_own_spans",
    "noted_failure",
    "opened",
    "parse_events",
    "sending",
]


def common_patches(adapter: Adapter, *providers: str) -> list[AnyPatch]:
    """What the adapter of any client needs. `providers` are the names that other instrumentations give it."""
    import_dependencies()  # now, before the app's threads make their first calls together
    quiet = functools.partial(quiet_official_instrumentor, adapter, providers)
    return [*TRANSPORT_PATCHES, OnImport("opentelemetry.util.genai.handler", quiet)]


def is_tracing(adapter: Adapter) -> bool:
    return adapter.on and adapter.config.is_on("llm_request")


def opened[Call: ModelCall](adapter: Adapter, call: Call, body: dict[str, Any]) -> Call | None:
    """The call with its request noted, or None if nobody would receive its span."""
    if not call.span.on:
        call.end()
        return None
    try:
        call.note_request(body)
    except Exception as error:
        adapter.failed(error, "note_request")
    return call


class sending:
    """A block in which the call's span is current. An exception ends the call."""

    def __init__(self, adapter: Adapter, call: ModelCall) -> None:
        self._adapter, self.call, self._activation = adapter, call, call.span.activate()

    def __enter__(self) -> None:
        self._activation.__enter__()

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        self._activation.__exit__(None, None, None)
        if exception is not None:
            end_call(self._adapter, self.call, exception)


class Client:
    """Subclass it for one client library, and declare its `patches`."""

    name: str
    """The provider, as other instrumentations name it."""
    apis: Mapping[str, type[ModelCall]]
    """By the path that is posted to."""

    def __init__(self, adapter: Adapter, stream: type, async_stream: type) -> None:
        self.adapter = adapter
        self._streams = (stream, async_stream)
        self._begin = adapter.guarded(self._begin_call)
        self._receive = adapter.guarded(self._receive_result)

    def provider(self, client: Any) -> str:
        """Whom this kind of client is made for."""
        raise NotImplementedError

    def prepare(self, call: ModelCall, client: Any, options: Any) -> None:
        """Called before a traced request is sent."""

    def other_request(self, options: Any) -> ModelCall | None:
        """The call, if any, that a request to a path outside `apis` goes on with."""
        return None

    def patches(self, client: type, async_client: type) -> list[AnyPatch]:
        patches = [*stream_patches(*self._streams), *common_patches(self.adapter, self.name)]
        for cls, wrapper in ((client, self._request), (async_client, self._request_async)):
            # The clients for Bedrock, Vertex and the like share only the base class.
            base = next(base for base in cls.__mro__ if "request" in vars(base))
            wrap = functools.partial(wrapt.FunctionWrapper, wrapper=wrapper)
            patches.append(Patch(base, "request", wrap, parameters=("cast_to", "options")))
        return patches

    def _request(self, wrapped: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
        if (call := self._begin(client, *args, **kwargs)) is None:
            return wrapped(*args, **kwargs)
        with sending(self.adapter, call):
            result = wrapped(*args, **kwargs)
        self._receive(call, result)
        return result

    async def _request_async(self, wrapped: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
        if (call := self._begin(client, *args, **kwargs)) is None:
            return await wrapped(*args, **kwargs)
        with sending(self.adapter, call):
            result = await wrapped(*args, **kwargs)
        self._receive(call, result)
        return result

    def _begin_call(self, client: Any, cast_to: Any, options: Any, *rest: Any, **more: Any) -> ModelCall | None:
        if not is_tracing(self.adapter):
            return None
        api, body = self.apis.get(options.url.partition("?")[0]), options.json_data
        if api is None or not isinstance(body, dict):
            return self.other_request(options)
        if isinstance(options.extra_json, dict):
            body = {**body, **options.extra_json}
        if (call := opened(self.adapter, api(body, self.provider(client), client.base_url.host), body)) is None:
            return None
        try:
            self.prepare(call, client, options)
        except Exception as error:
            self.adapter.failed(error, "prepare")
        if callable(parse := options.post_parser):
            options.post_parser = functools.partial(self._before_parsing, call, parse)
        return call

    def _before_parsing(self, call: ModelCall, parse: Callable[[Any], Any], response: Any) -> Any:
        """`parse()` raises on an answer that was cut short or does not fit, whose tokens were paid for all the same."""
        if not call.finished and not isinstance(response, self._streams):
            self.adapter.guarded(call.note_response)(response)
        return parse(response)

    def _receive_result(self, call: ModelCall, result: Any) -> None:
        held = getattr(result, "__dict__", {})  # a missing attribute is slow on the clients' models
        is_stream = isinstance(result, self._streams)
        response = held.get("response" if is_stream else "http_response")
        if response is not None and (call.streamed or is_stream or not response.is_closed):
            call.streamed |= is_stream
            response.stream = Body(response.stream, Reading(self.adapter, call, response))
            return
        try:
            if not call.finished:
                call.note_response(result if response is None else json_of(response))
        finally:
            self.received(call)

    def received(self, call: ModelCall) -> None:
        """Called when a whole response has been read."""
        call.end()

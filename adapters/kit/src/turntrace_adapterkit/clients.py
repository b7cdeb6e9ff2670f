"""Tracing a model client. OpenAI's and Anthropic's are built alike: every call goes through the client's `request`."""

import functools
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import turntrace
import wrapt
from opentelemetry import context

from ._adapter import Adapter
from ._bodies import Body, Reading, follow_streams
from ._calls import SENT, ModelCall
from ._imports import when_imported

__all__ = ["Client", "ModelCall"]


class Client:
    """Subclass it for one client library, and call `install`."""

    name: str
    """The provider, as other instrumentations name it."""
    apis: Mapping[str, type[ModelCall]]
    """By the path that is posted to."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._begin = adapter.guarded(self._begin_call)
        self._receive = adapter.guarded(self._receive_result)

    def provider(self, client: Any) -> str:
        raise NotImplementedError

    def prepare(self, call: ModelCall, client: Any, options: Any) -> None:
        """Called before a traced request is sent."""

    def install(self, client: type, async_client: type, stream: type, async_stream: type) -> None:
        self._streams = (stream, async_stream)
        follow_streams(stream, async_stream)
        for cls, wrapper in ((client, self._request), (async_client, self._request_async)):
            # The clients for Bedrock, Vertex and the like share only the base class.
            base = next(base for base in cls.__mro__ if "request" in vars(base))
            wrapt.wrap_function_wrapper(base, "request", wrapper)
        _count_attempts()
        when_imported("opentelemetry.util.genai.handler", self._adapter.guarded(self._quiet_instrumentor))

    def _request(self, wrapped: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
        if (call := self._begin(client, *args, **kwargs)) is None:
            return wrapped(*args, **kwargs)
        try:
            with call.span.activate():
                result = wrapped(*args, **kwargs)
        except BaseException as exception:
            call.end(exception)
            raise
        self._receive(call, result)
        return result

    async def _request_async(self, wrapped: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
        if (call := self._begin(client, *args, **kwargs)) is None:
            return await wrapped(*args, **kwargs)
        try:
            with call.span.activate():
                result = await wrapped(*args, **kwargs)
        except BaseException as exception:
            call.end(exception)
            raise
        self._receive(call, result)
        return result

    def _begin_call(self, client: Any, cast_to: Any, options: Any, *rest: Any, **more: Any) -> ModelCall | None:
        api, body = self.apis.get(options.url.partition("?")[0]), options.json_data
        if api is None or not isinstance(body, dict) or not self._adapter.on:
            return None
        call = api(body, self.provider(client))
        if not call.span.on:
            call.end()
            return None
        try:
            self.prepare(call, client, options)
            call.note_request(body)
        except Exception as error:
            self._adapter.failed(error, "note_request")
        if callable(parse := options.post_parser):
            options.post_parser = functools.partial(self._before_parsing, call, parse)
        return call

    def _before_parsing(self, call: ModelCall, parse: Callable[[Any], Any], response: Any) -> Any:
        """`parse()` raises on an answer that was cut short or does not fit, whose tokens were paid for all the same."""
        if not call.finished and not isinstance(response, self._streams):
            self._adapter.guarded(call.note_response)(response)
        return parse(response)

    def _receive_result(self, call: ModelCall, result: Any) -> None:
        held = getattr(result, "__dict__", {})  # a missing attribute is slow on the clients' models
        response = held.get("response" if isinstance(result, self._streams) else "http_response")
        if response is not None and (call.streamed or not response.is_closed):
            response.stream = Body(response.stream, Reading(self._adapter, call, response))
            return
        try:
            if not call.finished:
                call.note_response(result if response is None else _json(response))
        finally:
            call.end()

    def _quiet_instrumentor(self, handler: Any) -> None:
        """OpenTelemetry's own instrumentors write no span for a call that the context says is being recorded."""
        invocation = import_module("opentelemetry.util.genai.invocation")

        def inference(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
            ours = (args[0] if args else kwargs.get("provider")) == self.name
            if ours and self._adapter.on and self._adapter.config.is_on("llm_request"):
                key, data = invocation.CLIENT_INFERENCE_CONTEXT_KEY, invocation.InferenceData()
                kwargs = {**kwargs, "context": context.set_value(key, data, kwargs.get("context"))}
            return wrapped(*args, **kwargs)

        if hasattr(invocation, "CLIENT_INFERENCE_CONTEXT_KEY"):
            wrapt.wrap_function_wrapper(handler.TelemetryHandler, "inference", inference)


def _json(response: Any) -> Any:
    try:
        return response.json()
    except ValueError:  # a proxy's page of HTML, say
        return None


@functools.cache
def _count_attempts() -> None:
    """The clients retry inside `request`, and say so only in a header of each HTTP request."""

    def build_request(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        request = wrapped(*args, **kwargs)
        if (span := turntrace.current()) and SENT in span.state:
            retries = request.headers.get("x-stainless-retry-count", "0") if span.state[SENT] else "0"
            span.state[SENT] = True
            if retries != "0" and retries.isdecimal():
                span.set(attempt=int(retries) + 1)
        return request

    def wrap(httpx: Any) -> None:
        for name in ("Client", "AsyncClient"):
            if hasattr(getattr(httpx, name, None), "build_request"):
                wrapt.wrap_function_wrapper(httpx, f"{name}.build_request", build_request)

    when_imported("httpx", wrap)
    when_imported("httpx2", wrap)

"""Where the adapter attaches: the four methods through which the client sends every request."""

import itertools
import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from google.genai import client
from turntrace_adapterkit.apis import Images, Videos
from turntrace_adapterkit.clients import ModelCall, Reading, common_patches, is_tracing, opened, sending
from turntrace_adapterkit.messages import get
from turntrace_adapterkit.patching import AnyPatch, Function, Patch

from ._adapter import adapter
from ._api import EmbedContent, GenerateContent
from ._functions import FUNCTION_PATCHES, latest_call

_PATH = re.compile(r"([^/]+):(\w+)")
_APIS: dict[str, type[ModelCall]] = {
    "generateContent": GenerateContent,
    "streamGenerateContent": GenerateContent,
    "embedContent": EmbedContent,
    "batchEmbedContents": EmbedContent,
    "predict": Images,
    "predictLongRunning": Videos,
}
_PARAMETERS = {"temperature": "temperature", "topP": "top_p", "maxOutputTokens": "max_output_tokens"}


@adapter.guarded
def _begin(api: Any, http_method: str, path: str, request_dict: Any, *rest: Any, **more: Any) -> ModelCall | None:
    if not is_tracing(adapter) or not (found := _PATH.search(path)):
        return None
    model, method = found.groups()
    kind = EmbedContent if method == "predict" and "embedding" in model else _APIS.get(method)
    if kind is None:
        return None
    provider = "gcp.vertex_ai" if api.vertexai else "gcp.gemini"
    options = request_dict.get("generationConfig") or {}
    body = {**request_dict, "model": model, "stream": method.startswith("stream")}
    body |= {name: options[key] for key, name in _PARAMETERS.items() if key in options}
    if tier := request_dict.get("serviceTier"):
        body["service_tier"] = getattr(tier, "value", tier)
    if (tools := request_dict.get("toolConfig")) and get(get(tools, "functionCallingConfig"), "mode") == "ANY":
        body["tool_choice"] = "required"
    call: ModelCall
    if kind is GenerateContent:
        previous = latest_call.get()
        call = GenerateContent(body, provider, after=previous.step if previous and previous.ran_a_function else None)
        latest_call.set(call)
    else:
        call = kind(body, provider)
    return opened(adapter, call, body)


@adapter.guarded
def _receive(call: ModelCall, response: Any) -> None:
    call.finished = True
    try:
        if call.needs_body:
            call.note_response(json.loads(response.body or "{}"))
    except json.JSONDecodeError:
        pass  # the client is about to say so
    finally:
        call.end()


def _request(original: Function) -> Function:
    def request(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _begin(self, *args, **kwargs)) is None:
            return original(self, *args, **kwargs)
        with sending(adapter, call):
            response = original(self, *args, **kwargs)
        _receive(call, response)
        return response

    return request


def _async_request(original: Function) -> Function:
    async def async_request(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _begin(self, *args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        with sending(adapter, call):
            response = await original(self, *args, **kwargs)
        _receive(call, response)
        return response

    return async_request


def _sent_by_first_step(call: ModelCall, chunks: Iterator[Any]) -> Iterator[Any]:
    with call.span.activate():
        first = list(itertools.islice(chunks, 1))
    return itertools.chain(first, chunks)


def _request_streamed(original: Function) -> Function:
    def request_streamed(self: Any, *args: Any, **kwargs: Any) -> Generator[Any]:
        chunks = original(self, *args, **kwargs)
        if (call := _begin(self, *args, **kwargs)) is None:
            yield from chunks
            return
        yield from Reading(adapter, call).events(lambda: _sent_by_first_step(call, chunks))

    return request_streamed


def _async_request_streamed(original: Function) -> Function:
    async def async_request_streamed(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _begin(self, *args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        with sending(adapter, call):
            chunks = await original(self, *args, **kwargs)
        return Reading(adapter, call).events_async(lambda: chunks)

    return async_request_streamed


_API_CLIENT = client.BaseApiClient  # type: ignore[attr-defined]
_ARGUMENTS = ("http_method", "path", "request_dict")

PATCHES: list[AnyPatch] = [
    Patch(_API_CLIENT, "request", _request, _ARGUMENTS),
    Patch(_API_CLIENT, "async_request", _async_request, _ARGUMENTS),
    Patch(_API_CLIENT, "request_streamed", _request_streamed, _ARGUMENTS),
    Patch(_API_CLIENT, "async_request_streamed", _async_request_streamed, _ARGUMENTS),
    *FUNCTION_PATCHES,
    *common_patches(adapter, "gemini", "vertex_ai", "gcp.gemini", "gcp.vertex_ai", "gcp.gen_ai"),
]

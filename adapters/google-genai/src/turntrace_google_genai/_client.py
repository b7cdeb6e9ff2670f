"""Where the adapter attaches: the four methods through which the client sends every request."""

import itertools
import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from google.genai import client
from turntrace_adapterkit.clients import ModelCall, Reading, common_patches, is_tracing, opened, sending
from turntrace_adapterkit.patching import AnyPatch, Function, OnImport, Patch

from ._adapter import adapter
from ._api import EmbedContent, GenerateContent
from ._functions import function_patches, latest_call

_PATH = re.compile(r"([^/]+):(generateContent|streamGenerateContent|embedContent|batchEmbedContents|predict)\b")
_PARAMETERS = {"temperature": "temperature", "topP": "top_p", "maxOutputTokens": "max_output_tokens"}


@adapter.guarded
def _begin(api: Any, http_method: str, path: str, request_dict: Any, *rest: Any, **more: Any) -> ModelCall | None:
    if not is_tracing(adapter) or not (found := _PATH.search(path)):
        return None
    model, method = found.groups()
    if method == "predict" and "embedding" not in model:
        return None  # an image model
    provider = "gcp.vertex_ai" if api.vertexai else "gcp.gemini"
    options = request_dict.get("generationConfig") or {}
    body = {**request_dict, "model": model, "stream": method.startswith("stream")}
    body |= {name: options[key] for key, name in _PARAMETERS.items() if key in options}
    if tier := request_dict.get("serviceTier"):
        body["service_tier"] = getattr(tier, "value", tier)
    call: ModelCall
    if method.endswith("enerateContent"):
        previous = latest_call.get()
        call = GenerateContent(body, provider, after=previous.step if previous and previous.ran_a_function else None)
        latest_call.set(call)
    else:
        call = EmbedContent(body, provider)
    return opened(adapter, call, body)


@adapter.guarded
def _receive(call: ModelCall, response: Any) -> None:
    call.finished = True
    try:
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


_API_CLIENT = vars(client)["BaseApiClient"]
_ARGUMENTS = ("http_method", "path", "request_dict")

PATCHES: list[AnyPatch] = [
    Patch(_API_CLIENT, "request", _request, _ARGUMENTS),
    Patch(_API_CLIENT, "async_request", _async_request, _ARGUMENTS),
    Patch(_API_CLIENT, "request_streamed", _request_streamed, _ARGUMENTS),
    Patch(_API_CLIENT, "async_request_streamed", _async_request_streamed, _ARGUMENTS),
    OnImport("google.genai._extra_utils", function_patches),
    *common_patches(adapter, "gemini", "vertex_ai", "gcp.gemini", "gcp.vertex_ai", "gcp.gen_ai"),
]

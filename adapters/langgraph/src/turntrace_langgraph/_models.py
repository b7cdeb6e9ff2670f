"""Calls of chat models. Each request is current around its client, whose own adapter then fills it in."""

import functools
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import turntrace
from langchain_core.language_models.chat_models import BaseChatModel
from turntrace import Span
from turntrace_adapterkit import end_request, fill_in, framework_request, has_usage, open_request
from turntrace_adapterkit.messages import capturing, tools
from turntrace_adapterkit.patching import Function, Overrides, Patch

from . import _content
from ._adapter import chain_adapter as adapter
from ._generators import advance

_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure_ai": "azure.ai.inference",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "mistralai": "mistral_ai",
    "xai": "x_ai",
}
# By the end of LangChain's key, which may start with a service tier.
_DETAILS = {
    "cache_read": ("cache_read_tokens",),
    "cache_creation": ("cache_write_tokens",),
    "ephemeral_5m_input_tokens": ("cache_write_tokens",),
    "ephemeral_1h_input_tokens": ("cache_write_tokens", "cache_write_1h_tokens"),
    "reasoning": ("reasoning_tokens",),
}


def _generate(original: Function) -> Function:
    def generate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (request := _request(model, args, kwargs)):
            return original(model, *args, **kwargs)
        with request:
            _note_result(request, result := original(model, *args, **kwargs))
            end_request(request)
        return result

    return generate


def _agenerate(original: Function) -> Function:
    async def agenerate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (request := _request(model, args, kwargs)):
            return await original(model, *args, **kwargs)
        with request:
            _note_result(request, result := await original(model, *args, **kwargs))
            end_request(request)
        return result

    return agenerate


def _stream(original: Function) -> Function:
    def traced(model: Any, args: Any, kwargs: Any) -> Iterator[Any]:
        source = iter(original(model, *args, **kwargs))
        with _Reading(_request(model, args, kwargs)) as reading:
            try:
                while True:
                    with reading.step():
                        chunk = next(source, source)
                    if chunk is source:
                        break
                    yield reading.note(chunk)
            finally:
                if hasattr(source, "close"):
                    source.close()

    def stream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(model, *args, **kwargs) if open_request() else traced(model, args, kwargs)

    return stream


def _astream(original: Function) -> Function:
    async def traced(model: Any, args: Any, kwargs: Any) -> AsyncIterator[Any]:
        source = aiter(original(model, *args, **kwargs))
        with _Reading(_request(model, args, kwargs)) as reading:
            try:
                while True:
                    with reading.step():
                        chunk = await advance(source)
                    if chunk is source:
                        break
                    yield reading.note(chunk)
            finally:
                if hasattr(source, "aclose"):
                    await source.aclose()

    def astream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(model, *args, **kwargs) if open_request() else traced(model, args, kwargs)

    return astream


class _Reading:
    """A streamed request. It is current only while a chunk is being produced, and takes its usage before it ends."""

    def __init__(self, request: Span | None) -> None:
        self._request = request
        self._chunks: list[Any] = []

    def step(self) -> AbstractContextManager[object]:
        return self._request.activate() if self._request else nullcontext()

    def note(self, chunk: Any) -> Any:
        if self._request:
            self._request.mark_item()
            self._chunks.append(getattr(chunk, "message", chunk))
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._request:
            _note_replies(self._request, self._chunks, streamed=True)
            end_request(self._request, error)


@adapter.guarded
def _request(model: Any, args: Any, kwargs: Any) -> Span | None:
    """None outside any turn, and inside a request that is already open: one model's method may call another's."""
    if not adapter.on or turntrace.current() is None or open_request():
        return None
    names = (getattr(model, key, None) for key in ("model_name", "model", "model_id", "deployment_name"))
    name = kwargs.get("model") or next((name for name in names if name and isinstance(name, str)), None)
    request = framework_request(name or type(model).__name__, _provider(model.__class__))
    if capturing(request):
        _note_prompt(request, args[0] if args else kwargs.get("messages", kwargs.get("input")), kwargs.get("tools"))
    return request


@functools.lru_cache(maxsize=256)
def _provider(kind: type) -> str | None:
    for base in kind.__mro__:
        prefix, _, package = base.__module__.partition(".")[0].partition("_")
        if base.__name__ == "AzureChatOpenAI":
            return "azure.ai.openai"
        if prefix == "langchain" and package not in ("", "core", "community", "classic"):
            return _PROVIDERS.get(package, package)
    return None


@adapter.guarded
def _note_prompt(request: Span, prompt: Any, definitions: Any) -> None:
    request.set(input_messages=_content.of_prompt(prompt), tool_definitions=tools(definitions) or None)


@adapter.guarded
def _note_result(request: Span, result: Any) -> None:
    _note_replies(request, [choices[0].message for choices in result.generations if choices])


@adapter.guarded
def _note_replies(request: Span, replies: list[Any], streamed: bool = False) -> None:
    """`replies` are a stream's chunks, or one message for each prompt. Either way, their usage adds up."""
    if len(replies) > 1 and not streamed:  # a client's adapter may have seen only the last prompt of several
        request.set(**_facts(replies))
    elif not has_usage(request):
        fill_in(request, **_facts(replies))
    if replies and capturing(request):
        whole = [replies[0] + replies[1:]] if streamed and len(replies) > 1 else replies
        request.set(output_messages=_content.of_messages(whole))


def _facts(replies: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    usage: Counter[str] = Counter()
    for reply in replies:
        about, reason = reply.response_metadata, _content.finish_reason(reply)
        said = {"response_id": about.get("id"), "response_model": about.get("model_name")}
        found |= {name: value for name, value in {**said, "finish_reasons": reason and [reason]}.items() if value}
        if counts := getattr(reply, "usage_metadata", None):
            usage.update(_usage(counts))
    return {**found, **usage}


def _usage(counts: Any) -> Counter[str]:
    if counts.get("total_cost") == 0:  # LangChain's mark on a reply from its own cache
        return Counter(input_tokens=0, output_tokens=0)
    usage = Counter({name: counts[name] for name in ("input_tokens", "output_tokens") if name in counts})
    details = {**(counts.get("input_token_details") or {}), **(counts.get("output_token_details") or {})}
    if details.get("ephemeral_5m_input_tokens") or details.get("ephemeral_1h_input_tokens"):
        details.pop("cache_creation", None)  # their sum, or zero
    for key, count in details.items():
        for name in _DETAILS.get(key.removeprefix("priority_").removeprefix("flex_"), ()) if count is not None else ():
            usage[name] += count
    return usage


PATCHES = [
    Patch(BaseChatModel, "generate", _generate),
    Patch(BaseChatModel, "agenerate", _agenerate),
    Patch(BaseChatModel, "stream", _stream),
    Patch(BaseChatModel, "astream", _astream),
    # `stream_events(version="v3")` goes straight to these, which LangChain's manual tells each model class to write.
    Overrides(BaseChatModel, {"_stream": _stream, "_astream": _astream}),
]

"""The ways in which a chat model is called."""

from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from turntrace_adapterkit import open_request
from turntrace_adapterkit.patching import Function, Overrides, Patch

from ._generators import advance
from ._request import begin


def _generate(original: Function) -> Function:
    def generate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (request := begin(model, args, kwargs)):
            return original(model, *args, **kwargs)
        try:
            with request.span.activate():
                result = original(model, *args, **kwargs)
        except BaseException as error:
            request.end(error=error)
            raise
        request.end(result)
        return result

    return generate


def _agenerate(original: Function) -> Function:
    async def agenerate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (request := begin(model, args, kwargs)):
            return await original(model, *args, **kwargs)
        try:
            with request.span.activate():
                result = await original(model, *args, **kwargs)
        except BaseException as error:
            request.end(error=error)
            raise
        request.end(result)
        return result

    return agenerate


# A streamed request is current only while a chunk is being produced.


def _stream(original: Function) -> Function:
    def traced(model: Any, args: Any, kwargs: Any) -> Iterator[Any]:
        source = iter(original(model, *args, **kwargs))
        if not (request := begin(model, args, kwargs)):
            yield from source
            return
        try:
            while True:
                with request.span.activate():
                    chunk = next(source, source)
                if chunk is source:
                    break
                request.note_chunk(chunk)
                yield chunk
        except BaseException as error:
            request.end(error=error)
            if hasattr(source, "close"):
                source.close()
            raise
        request.end()

    def stream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(model, *args, **kwargs) if open_request() else traced(model, args, kwargs)

    return stream


def _astream(original: Function) -> Function:
    async def traced(model: Any, args: Any, kwargs: Any) -> AsyncIterator[Any]:
        source, request = aiter(original(model, *args, **kwargs)), begin(model, args, kwargs)
        try:
            while True:
                with request.span.activate() if request else nullcontext():
                    chunk = await advance(source)
                if chunk is source:
                    break
                if request:
                    request.note_chunk(chunk)
                yield chunk
        except BaseException as error:
            if request:
                request.end(error=error)
            if hasattr(source, "aclose"):
                await source.aclose()
            raise
        if request:
            request.end()

    def astream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(model, *args, **kwargs) if open_request() else traced(model, args, kwargs)

    return astream


PATCHES = [
    Patch(BaseChatModel, "generate", _generate),
    Patch(BaseChatModel, "agenerate", _agenerate),
    Patch(BaseChatModel, "stream", _stream),
    Patch(BaseChatModel, "astream", _astream),
    # `stream_events(version="v3")` goes straight to these, which LangChain's manual tells each model class to write.
    Overrides(BaseChatModel, {"_stream": _stream, "_astream": _astream}),
]

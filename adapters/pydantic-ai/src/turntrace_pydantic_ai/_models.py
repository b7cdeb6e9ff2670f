"""Model requests, at the model class that makes them: so each attempt of a fallback is one, and no hook is inside."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import turntrace
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from turntrace import Span
from turntrace_adapterkit.patching import Function, each_subclass, wrap_method
from turntrace_llm import llm_request

from ._built_in import parent_here
from ._content import as_messages, wants_content
from ._plugin import adapter


def install() -> None:
    each_subclass(Model, adapter.guarded(_wrap_model))


def _wrap_model(cls: Any) -> None:
    if not issubclass(cls, WrapperModel | FallbackModel):
        for name, make in (("request", _request), ("request_stream", _request_stream)):
            if getattr(cls, name) is not getattr(Model, name):
                wrap_method(cls, name, make)


def _request(original: Function) -> Function:
    async def request(self: Model, *args: Any, **kwargs: Any) -> Any:
        if (span := _start(self, *args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        with span:
            response = await original(self, *args, **kwargs)
            _note_response(span, response)
            return response

    return request


def _request_stream(original: Function) -> Function:
    @asynccontextmanager
    async def request_stream(self: Model, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        if (span := _start(self, *args, **kwargs)) is None:
            async with original(self, *args, **kwargs) as stream:
                yield stream
            return
        began, stream, error = time.perf_counter(), None, None
        try:
            async with AsyncExitStack() as stack:
                with span.activate():  # only while it opens: it is read and closed in the caller's task
                    stream = await stack.enter_async_context(original(self, *args, **kwargs))
                yield stream
        except BaseException as raised:
            error = raised
            raise
        finally:
            if stream is not None and _note_stream(span, stream, began) is False and error is None:
                span.end("cancelled")
            span.end_with(error)
            del error

    return request_stream


@adapter.guarded
def _start(
    model: Model, messages: Any, model_settings: Any = None, model_request_parameters: Any = None, *_: Any, **__: Any
) -> Span | None:
    here = turntrace.current()
    if not adapter.on or (here and here.type.name == "llm_request" and not here.outcome):
        return None  # a model that calls its base class, or another model, makes one request
    span = llm_request(model.model_name, model.system, parent=parent_here()).start()
    if wants_content(span):
        instructions = model_request_parameters.instruction_parts or ()
        tools = [*model_request_parameters.function_tools, *model_request_parameters.output_tools]
        span.set(
            input_messages=as_messages(messages),
            system_instructions=[{"type": "text", "content": part.content} for part in instructions] or None,
            tool_definitions=[
                {
                    "type": "function",
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters_json_schema,
                }
                for t in tools
            ]
            or None,
        )
    return span


@adapter.guarded
def _note_stream(span: Span, stream: StreamedResponse, began: float) -> bool:
    """Return whether the stream was read to its end."""
    response = stream.get()
    if "time_to_first_chunk" not in span.fields:
        span.set(time_to_first_chunk=stream.time_to_first_chunk(began))
    _note_response(span, response)
    return response.state not in ("incomplete", "interrupted")


@adapter.guarded
def _note_response(span: Span, response: ModelResponse) -> None:
    usage = response.usage
    fields = {
        "response_id": response.provider_response_id,
        "response_model": response.model_name,
        "finish_reasons": response.finish_reason and [response.finish_reason],
        "cost_usd": None if usage.cost is None else float(usage.cost),
    }
    if usage.input_tokens or usage.output_tokens:  # the framework has zeros for usage that was never reported
        fields |= {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens or None,
            "cache_write_tokens": usage.cache_write_tokens or None,
            "cache_write_1h_tokens": usage.cache_write_1h_tokens or None,
            "reasoning_tokens": usage.output_reasoning_tokens or None,
        }
    # What a client's adapter or the app has set stays.
    span.set(**{name: value for name, value in fields.items() if name not in span.fields})
    if wants_content(span):
        span.set(output_messages=as_messages([response]))

"""Model requests, at the model class that makes them: so each attempt of a fallback is one, and no hook is inside."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.usage import RequestUsage
from turntrace import Span
from turntrace_adapterkit import (
    end_request,
    fill_in,
    framework_request,
    has_usage,
    messages,
    note_failure,
    open_request,
)
from turntrace_adapterkit.patching import Function, Overrides

from . import _content
from ._adapter import adapter
from ._built_in import parent_here
from ._run import current_run

_POLLED = "pydantic-ai.polled"


def _request(original: Function) -> Function:
    async def request(self: Model, *args: Any, **kwargs: Any) -> Any:
        if (span := _start(self, *args, **kwargs)) is None:
            return await original(self, *args, **kwargs)
        try:
            with span.activate():
                response = await original(self, *args, **kwargs)
        except BaseException as error:
            end_request(span, error)
            raise
        if not _keep_for_polling(span, self, response):
            _note_response(span, response)
            end_request(span)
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
            _end_stream(span, self, stream, began, error)
            del error

    return request_stream


@adapter.guarded
def _start(model: Model, *args: Any, **kwargs: Any) -> Span | None:
    if not adapter.on or open_request():  # a model that calls its base class, or another model, makes one request
        return None
    asked = {**dict(zip(("messages", "model_settings", "model_request_parameters"), args, strict=False)), **kwargs}
    if (run := current_run.get()) and (span := run.polled):
        run.polled = None
        if getattr(asked["messages"][-1], "state", None) == "suspended":
            return span
        span.end("cancelled")  # the framework has given up on that response
    span = framework_request(model.model_name, model.system, parent_here())
    if messages.capturing(span):
        _capture(span, asked["messages"], asked["model_request_parameters"])
    return span


@adapter.guarded
def _capture(span: Span, history: Any, parameters: Any) -> None:
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
        for tool in (*parameters.function_tools, *parameters.output_tools)
    ]
    span.set(
        input_messages=_content.inputs(history),
        system_instructions=[messages.text(part.content) for part in parameters.instruction_parts or ()] or None,
        tool_definitions=messages.tools(tools) or None,
    )


@adapter.guarded
def _keep_for_polling(span: Span, model: Model, response: ModelResponse) -> bool:
    """A response that the provider works on in the background is one request, however often the framework polls."""
    run = current_run.get()
    if run is None or response.state != "suspended" or model.continuation_delay(response) is None:
        return False
    note_failure(span, None)  # a stream that broke off has not failed, since the work goes on
    run.polled, span.state[_POLLED] = span, True
    return True


def _end_stream(
    span: Span, model: Model, stream: StreamedResponse | None, began: float, error: BaseException | None
) -> None:
    response = stream and _streamed_so_far(span, stream, began)
    if response and error is None and _keep_for_polling(span, model, response):
        return
    if response:
        _note_response(span, response)
        if error is None and response.state in ("incomplete", "interrupted"):
            span.end("cancelled")
    end_request(span, error)


@adapter.guarded
def _streamed_so_far(span: Span, stream: StreamedResponse, began: float) -> ModelResponse:
    fill_in(span, time_to_first_chunk=stream.time_to_first_chunk(began))
    return stream.get()


@adapter.guarded
def _note_response(span: Span, response: ModelResponse) -> None:
    was_polled = _POLLED in span.state  # the client's adapter may have seen no more than that the work was accepted
    fields: dict[str, Any] = {
        "response_id": response.provider_response_id,
        "response_model": response.model_name,
        "finish_reasons": response.finish_reason and [response.finish_reason],
    }
    if was_polled or not has_usage(span):
        fields |= _usage_fields(response.usage)
    if was_polled:
        span.set(**fields)
    else:
        fill_in(span, **fields)
    if messages.capturing(span):
        span.set(output_messages=_content.outputs(response))


def _usage_fields(usage: RequestUsage) -> dict[str, Any]:
    cost = {"reported_cost_usd": None if usage.cost is None else float(usage.cost)}
    if not (usage.input_tokens or usage.output_tokens):  # the framework has zeros for usage that was never reported
        return cost
    return cost | {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens or None,
        "cache_write_tokens": usage.cache_write_tokens or None,
        "cache_write_1h_tokens": usage.cache_write_1h_tokens or None,
        "reasoning_tokens": usage.output_reasoning_tokens or None,
    }


def _makes_requests(cls: type, method: Function) -> bool:
    return not issubclass(cls, WrapperModel | FallbackModel)


PATCHES = [Overrides(Model, {"request": _request, "request_stream": _request_stream}, _makes_requests)]

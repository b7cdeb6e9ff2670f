"""Model calls: one request span for each attempt, on any `Model`."""

from collections.abc import AsyncIterator
from typing import Any

from agents import FunctionTool, Model, OpenAIChatCompletionsModel, OpenAIResponsesModel
from turntrace import Span
from turntrace_adapterkit import end_request, fill_in, first_token, framework_request, has_usage, messages, open_request
from turntrace_adapterkit.patching import Function, Overrides

from ._adapter import adapter
from ._run import AgentRun

_PARAMETERS = ("system_instructions", "input", "model_settings", "tools")
_OPENAI_MODELS = {OpenAIResponsesModel, OpenAIChatCompletionsModel}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Request:
    def __init__(self, span: Span, run: AgentRun | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.span, self.run = span, run
        self.asked = {**dict(zip(_PARAMETERS, args, strict=False)), **kwargs} if messages.capturing(span) else None

    @adapter.guarded
    def report(self, response: Any, succeeded: bool) -> None:
        """Write what the client's adapter, which sees the provider's own answer, has not."""
        span = self.span
        if run := self.run:
            if run.failed_requests:
                span.set(attempt=run.failed_requests + 1)
            run.failed_requests = 0 if succeeded else run.failed_requests + 1
        if "response_model" in span.fields or has_usage(span):
            return
        if self.asked is not None:
            _capture(span, self.asked, response)
        fill_in(span, response_id=getattr(response, "response_id", None))
        # The framework writes zeros where the provider reported nothing.
        if (usage := getattr(response, "usage", None)) and (usage.input_tokens or usage.output_tokens):
            fill_in(
                span,
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cache_read_tokens=getattr(usage.input_tokens_details, "cached_tokens", None),
                cache_write_tokens=getattr(usage.input_tokens_details, "cache_write_tokens", None) or None,
                reasoning_tokens=getattr(usage.output_tokens_details, "reasoning_tokens", None),
            )


def _capture(span: Span, asked: dict[str, Any], response: Any) -> None:
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
        if isinstance(tool, FunctionTool)
        else {"type": tool.name}
        for tool in messages.listed(asked.get("tools"))
    ]
    span.set(
        input_messages=messages.inputs(asked.get("input")),
        system_instructions=messages.parts(asked.get("system_instructions")) or None,
        tool_definitions=messages.tools(tools) or None,
    )
    if parts := [*messages.parts_of(item) for item in getattr(response, "output", ())]:
        calls = any(part["type"] == "tool_call" for part in parts)
        span.set(output_messages=[messages.output(parts, "tool_call" if calls else "stop")])


@adapter.guarded
def _begin(model: Model, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Request | None:
    name, provider = _identify(model)
    if here := open_request():  # a model that delegates to this one
        here.set(model=name, provider=provider)
        return None
    if run := AgentRun.here():
        run.settle_calls()  # the framework asks the model only when no call is left waiting
    return _Request(framework_request(name or type(model).__name__, provider), run, args, kwargs)


def _identify(model: Model) -> tuple[str | None, str | None]:
    name = getattr(model, "model", None)
    if not isinstance(name, str):
        return None, None
    if not _OPENAI_MODELS.isdisjoint(type(model).__mro__):
        return name, "openai"
    provider, slash, rest = name.partition("/")  # as LiteLLM and any-llm name them
    return (rest, provider) if slash else (name, None)


def _get_response(method: Function) -> Function:
    async def wrapper(model: Model, /, *args: Any, **kwargs: Any) -> Any:
        if not adapter.on or not (request := _begin(model, args, kwargs)):
            return await method(model, *args, **kwargs)
        try:
            with request.span.activate():
                response = await method(model, *args, **kwargs)
        except BaseException as error:
            request.report(None, False)
            end_request(request.span, error)
            raise
        request.report(response, True)
        end_request(request.span)
        return response

    return wrapper


def _stream_response(method: Function) -> Function:
    def wrapper(model: Model, /, *args: Any, **kwargs: Any) -> Any:
        if not adapter.on or not (request := _begin(model, args, kwargs)):
            return method(model, *args, **kwargs)
        try:
            with request.span.activate():
                events = aiter(method(model, *args, **kwargs))
        except BaseException as error:
            request.report(None, False)
            request.span.end_with(error)
            raise
        return request.span.stream(_Watched(request, events))

    return wrapper


class _Watched:
    """A model's events, on their way past. A class, since a generator that was never read cannot pass on a close."""

    def __init__(self, request: _Request, events: AsyncIterator[Any]) -> None:
        self._request, self._events, self._reported, self._completed = request, events, False, False

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        try:
            event = await anext(self._events)
        except BaseException as error:
            self._report(None, is_over := isinstance(error, StopAsyncIteration))
            if is_over:
                end_request(self._request.span)
            raise
        if (kind := getattr(event, "type", None)) in _LAST_EVENTS:
            self._completed = kind == "response.completed"
            self._report(getattr(event, "response", None), self._completed)
        elif isinstance(kind, str) and kind.endswith(".delta"):
            first_token(self._request.span)
        return event

    async def aclose(self) -> None:
        self._report(None, False)
        if close := getattr(self._events, "aclose", None):
            await close()
        if self._completed:
            end_request(self._request.span)

    def _report(self, response: Any, succeeded: bool) -> None:
        if not self._reported:
            self._reported = True
            self._request.report(response, succeeded)


PATCHES = [Overrides(Model, {"get_response": _get_response, "stream_response": _stream_response})]

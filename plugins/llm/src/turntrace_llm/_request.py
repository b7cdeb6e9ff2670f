"""The `llm_request` span type."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from opentelemetry.trace import SpanKind
from turntrace import Field, MessageFields, Span, SpanType, hookimpl

from ._prices import are_loaded
from ._usage import count_usage, expect_usage


class RequestResult(MessageFields, total=False):
    attempt: Annotated[int | None, Field("NS.attempt")]
    response_id: Annotated[str | None, Field("gen_ai.response.id")]
    response_model: Annotated[str | None, Field("gen_ai.response.model")]
    finish_reasons: Annotated[Sequence[str] | None, Field("gen_ai.response.finish_reasons")]
    time_to_first_chunk: Annotated[float | None, Field("gen_ai.response.time_to_first_chunk")]
    input_tokens: Annotated[int | None, Field("gen_ai.usage.input_tokens")]
    output_tokens: Annotated[int | None, Field("gen_ai.usage.output_tokens")]
    cache_read_tokens: Annotated[int | None, Field("gen_ai.usage.cache_read.input_tokens")]
    cache_write_tokens: Annotated[
        int | None,
        Field("gen_ai.usage.cache_creation.input_tokens", genai=("gen_ai.usage.cache_write.input_tokens",)),
    ]
    cache_write_1h_tokens: Annotated[int | None, Field("NS.llm_request.usage.cache_write_1h_tokens")]
    reasoning_tokens: Annotated[int | None, Field("gen_ai.usage.reasoning.output_tokens")]
    cost_usd: Annotated[float | None, Field("NS.cost_usd")]


class RequestFields(RequestResult, total=False):
    model: Annotated[str | None, Field("gen_ai.request.model")]
    provider: Annotated[str | None, Field("gen_ai.provider.name")]


REQUEST = SpanType(
    "llm_request",
    leaf=True,
    operation="chat",
    kind=SpanKind.CLIENT,
    fields=RequestFields,
    identity=("model", "provider"),
    prepare=expect_usage,
    conclude=count_usage,
    ready=are_loaded,
)

if TYPE_CHECKING:

    class Request(Span):
        def set(self, **fields: Unpack[RequestFields]) -> None: ...  # type: ignore[override]
else:
    Request = Span


def llm_request(
    model: str | None, provider: str | None = None, *, parent: Span | None = None, **fields: Unpack[RequestResult]
) -> Request:
    """One attempt at one model call. `input_tokens` includes the cached ones, `output_tokens` the reasoning."""
    return Request(REQUEST, {"model": model, "provider": provider, **fields}, parent)


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [REQUEST]

"""The `llm_request` span type."""

from typing import TYPE_CHECKING, Unpack

from opentelemetry.trace import SpanKind
from turntrace import Span, SpanType, hookimpl

from ._fields import RequestFields, RequestResult
from ._usage import count_usage, expect_usage

REQUEST = SpanType(
    "llm_request",
    leaf=True,
    operation="chat",
    kind=SpanKind.CLIENT,
    fields=RequestFields,
    identity=("model", "provider"),
    prepare=expect_usage,
    conclude=count_usage,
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

"""The fields of an `llm_request`."""

from collections.abc import Sequence
from typing import Annotated

from turntrace import Field, MessageFields


class RequestResult(MessageFields, total=False):
    attempt: Annotated[int | None, Field("NS.attempt")]
    response_id: Annotated[str | None, Field("gen_ai.response.id")]
    response_model: Annotated[str | None, Field("gen_ai.response.model")]
    finish_reasons: Annotated[Sequence[str] | None, Field("gen_ai.response.finish_reasons")]
    time_to_first_chunk: Annotated[float | None, Field("gen_ai.response.time_to_first_chunk")]
    input_tokens: Annotated[int | None, Field("gen_ai.usage.input_tokens", additive=True)]
    output_tokens: Annotated[int | None, Field("gen_ai.usage.output_tokens", additive=True)]
    cache_read_tokens: Annotated[int | None, Field("gen_ai.usage.cache_read.input_tokens", additive=True)]
    cache_write_tokens: Annotated[
        int | None,
        Field(
            "gen_ai.usage.cache_creation.input_tokens", genai=("gen_ai.usage.cache_write.input_tokens",), additive=True
        ),
    ]
    cache_write_1h_tokens: Annotated[int | None, Field("NS.llm_request.usage.cache_write_1h_tokens", additive=True)]
    reasoning_tokens: Annotated[int | None, Field("gen_ai.usage.reasoning.output_tokens", additive=True)]
    cost_usd: Annotated[float | None, Field("NS.cost_usd", additive=True)]


class RequestFields(RequestResult, total=False):
    model: Annotated[str | None, Field("gen_ai.request.model", once=True)]
    provider: Annotated[str | None, Field("gen_ai.provider.name")]

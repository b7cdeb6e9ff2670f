"""The fields of an `llm_request`."""

from collections.abc import Sequence
from typing import Annotated, Any, get_type_hints

from turntrace import Field, MessageFields


class RequestResult(MessageFields, total=False):
    operation: Annotated[str | None, Field("gen_ai.operation.name", once=True)]
    host: Annotated[str | None, Field("server.address")]
    service_tier: Annotated[str | None, Field("NS.llm_request.service_tier")]
    speed: Annotated[str | None, Field("NS.llm_request.speed")]

    temperature: Annotated[float | None, Field("gen_ai.request.temperature")]
    top_p: Annotated[float | None, Field("gen_ai.request.top_p")]
    max_tokens: Annotated[int | None, Field("gen_ai.request.max_tokens")]
    stream: Annotated[bool | None, Field("gen_ai.request.stream")]

    attempt: Annotated[int | None, Field("NS.attempt")]
    failed_attempts: Annotated[Sequence[str] | None, Field("NS.llm_request.failed_attempts")]
    retry_seconds: Annotated[float | None, Field("NS.llm_request.retry_seconds")]

    response_id: Annotated[str | None, Field("gen_ai.response.id")]
    response_model: Annotated[str | None, Field("gen_ai.response.model")]
    finish_reasons: Annotated[Sequence[str] | None, Field("gen_ai.response.finish_reasons")]
    time_to_first_chunk: Annotated[float | None, Field("gen_ai.response.time_to_first_chunk")]
    time_to_first_token: Annotated[float | None, Field("NS.llm_request.time_to_first_token")]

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
    input_audio_tokens: Annotated[int | None, Field("NS.llm_request.usage.input_audio_tokens", additive=True)]
    input_image_tokens: Annotated[int | None, Field("NS.llm_request.usage.input_image_tokens", additive=True)]
    input_video_tokens: Annotated[int | None, Field("NS.llm_request.usage.input_video_tokens", additive=True)]
    output_audio_tokens: Annotated[int | None, Field("NS.llm_request.usage.output_audio_tokens", additive=True)]
    output_image_tokens: Annotated[int | None, Field("NS.llm_request.usage.output_image_tokens", additive=True)]
    cache_audio_read_tokens: Annotated[int | None, Field("NS.llm_request.usage.cache_audio_read_tokens", additive=True)]
    cache_image_read_tokens: Annotated[int | None, Field("NS.llm_request.usage.cache_image_read_tokens", additive=True)]
    web_searches: Annotated[int | None, Field("NS.llm_request.usage.web_searches", additive=True)]
    file_searches: Annotated[int | None, Field("NS.llm_request.usage.file_searches", additive=True)]
    billed_parts: Annotated[str | Sequence[dict[str, Any]] | None, Field("NS.llm_request.usage.billed_parts")]

    cost_usd: Annotated[float | None, Field("NS.cost_usd", additive=True)]
    reported_cost_usd: Annotated[float | None, Field("NS.llm_request.reported_cost_usd", additive=True)]
    cost_source: Annotated[str | None, Field("NS.cost_source")]
    cost_incomplete: Annotated[bool | None, Field("NS.cost_incomplete")]


class RequestFields(RequestResult, total=False):
    model: Annotated[str | None, Field("gen_ai.request.model", once=True)]
    provider: Annotated[str | None, Field("gen_ai.provider.name")]


def field_attributes(namespace: str) -> dict[str, str]:
    """The field that each attribute of a request stands for, under either value of the setting `conventions`."""
    found = {}
    for name, hint in get_type_hints(RequestFields, include_extras=True).items():
        field = hint.__metadata__[0]
        for key in (*field.keys, *field.genai):
            found[key.replace("NS.", f"{namespace}.", 1)] = name
    return found

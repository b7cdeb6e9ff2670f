"""The Vercel AI SDK."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import UNTYPED, WORKFLOW


def _revise(draft: Draft) -> None:
    for span in draft.spans:
        call = span.call
        operation = str(span.attributes.get("ai.operationId", "")) if call else ""
        if call is None or not operation:
            continue
        if span.type != "llm_request":  # it repeats the usage of its last step, or sums up all of them
            span.call = None
            continue
        if call.provider:
            call.provider = call.provider.partition(".")[0]  # as in `openai.responses`
        if operation.endswith(".doEmbed"):
            call.billing = {**(call.billing or {}), "operation": "embeddings"}


dialect = Dialect(
    "vercel-ai",
    types_by_attribute={
        "ai.operationId": {
            "ai.generatetext": WORKFLOW,
            "ai.streamtext": WORKFLOW,
            "ai.generateobject": WORKFLOW,
            "ai.streamobject": WORKFLOW,
            "ai.embed": UNTYPED,
            "ai.embedmany": UNTYPED,
            "ai.generatetext.dogenerate": "llm_request",
            "ai.streamtext.dostream": "llm_request",
            "ai.generateobject.dogenerate": "llm_request",
            "ai.streamobject.dostream": "llm_request",
            "ai.embed.doembed": "llm_request",
            "ai.embedmany.doembed": "llm_request",
            "ai.toolcall": "tool",
        }
    },
    keys={
        "model": ["ai.model.id"],
        "response_model": ["ai.response.model"],
        "response_id": ["ai.response.id"],
        "provider": ["ai.model.provider"],
        "input_tokens": ["ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"],
        "output_tokens": ["ai.usage.outputTokens", "ai.usage.completionTokens"],
        "cache_read_tokens": ["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
        "cache_write_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
        "reasoning_tokens": ["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"],
        "total_tokens": ["ai.usage.totalTokens"],
        "time_to_first_token_ms": ["ai.response.msToFirstChunk"],
        "tool": ["ai.toolCall.name"],
        "call_id": ["ai.toolCall.id"],
        "agent": ["ai.telemetry.functionId"],
        "session_id": ["ai.telemetry.metadata.sessionId"],
    },
    revise=_revise,
)

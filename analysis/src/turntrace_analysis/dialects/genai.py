"""The OpenTelemetry conventions for generative AI, with the older and the unofficial spellings of their keys."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.facts import TOTALS
from turntrace_analysis.spans import AGENT, SUCCEEDED, WORKFLOW, Span

_DETAILS = "gen_ai.client.inference.operation.details"  # a log record, which can have the usage that a span lacks


def _revise(draft: Draft) -> None:
    for span in draft.spans:
        if span.type == "tool" and "tools/call " in span.name:  # an MCP client has the tool only in the span's name
            span.name = span.name.partition("tools/call ")[2]
        if span.dialect is dialect and span.outcome == "completed" and _names_an_error(span):
            span.outcome = "failed"
    for log in draft.logs:
        request = draft.find(log.span_id) if log.name == _DETAILS else None
        if request and request.call and not request.call.is_reported:
            for fact in TOTALS:
                counts = (log.attributes.get(key) for key in dialect.keys[fact])
                setattr(request.call, fact, next((count for count in counts if type(count) is int), None))


def _names_an_error(span: Span) -> bool:
    """The conventions have `error.type` only for a failure, but not every library sets the status with it."""
    record = span.record
    if record.status and record.status.code in SUCCEEDED:
        return False
    return any(each.key == "error.type" and each.value and each.value.string_value for each in record.attributes or ())


dialect = Dialect(
    "genai",
    priority=-1,
    types_by_attribute={
        "gen_ai.operation.name": {
            "chat": "llm_request",
            "generate_content": "llm_request",
            "text_completion": "llm_request",
            "embeddings": "llm_request",
            "execute_tool": "tool",
            "invoke_agent": AGENT,
            "invoke_workflow": WORKFLOW,
        },
        "mcp.method.name": {"tools/call": "tool"},
    },
    keys={
        "operation": ["gen_ai.operation.name"],
        "model": ["gen_ai.request.model", "model"],
        "response_model": ["gen_ai.response.model"],
        "response_id": ["gen_ai.response.id"],
        "provider": ["gen_ai.provider.name", "gen_ai.system"],
        "host": ["server.address"],
        "service_tier": ["openai.response.service_tier", "gen_ai.openai.response.service_tier"],
        "input_tokens": ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
        "uncached_input_tokens": ["input_tokens"],
        "output_tokens": ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "output_tokens"],
        "cache_read_tokens": [
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "gen_ai.usage.cached_tokens",
            "gen_ai.usage.input_tokens.cached",
            "gen_ai.usage.details.cache_read_tokens",
            "cache_read_tokens",
        ],
        "cache_write_tokens": [
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
            "gen_ai.usage.cache_write_input_tokens",
            "gen_ai.usage.details.cache_write_tokens",
            "cache_creation_tokens",
        ],
        "reasoning_tokens": [
            "gen_ai.usage.reasoning.output_tokens",
            "gen_ai.usage.reasoning_tokens",
            "thoughts_token_count",
        ],
        "total_tokens": ["gen_ai.usage.total_tokens"],
        "cost_usd": ["cost_usd", "gen_ai.usage.cost", "gen_ai.cost.total_cost", "operation.cost"],
        "time_to_first_chunk": ["gen_ai.response.time_to_first_chunk"],
        "tool": ["gen_ai.tool.name", "tool.name", "tool_name"],
        "call_id": ["gen_ai.tool.call.id"],
        "agent": ["gen_ai.agent.name", "gen_ai.workflow.name"],
        "session_id": ["session.id", "gen_ai.conversation.id"],
    },
    outcomes={"tool.failure_kind": {"cancelled": "cancelled", "denied": "denied"}, "success": {"false": "failed"}},
    revise=_revise,
)

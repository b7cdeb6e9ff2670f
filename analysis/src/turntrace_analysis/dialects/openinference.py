"""OpenInference, the conventions of Arize Phoenix."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENT, UNTYPED, Span, ancestors_of

_QUICKEST_ANSWER_NS = 10_000_000


def _revise(draft: Draft) -> None:
    """Its instrumentors give a kind by the name of a class, so a parser can be an `AGENT` and a helper an `LLM`."""
    own = [span for span in draft.spans if span.dialect is dialect]
    requests = [span for span in own if span.type == "llm_request"]
    names_models = any(span.call and span.call.model for span in requests)
    for span in requests:
        if _calls_no_model(span, names_models):
            draft.retype(span, UNTYPED, span.record.name)
            span.call = None
    holds_work = ancestors_of([span for span in draft.spans if span.call or span.type == "tool"])
    for span in own:
        is_described = span.call or span.fact("agent") or span.fact("model")
        if (
            span.parent
            and span.type == AGENT
            and span not in holds_work
            and not is_described
            and "agent" in span.record.name.lower()
        ):
            draft.retype(span, UNTYPED, span.record.name)


def _calls_no_model(span: Span, names_models: bool) -> bool:
    if span.call is None or span.call.is_reported or span.outcome != "completed":
        return False
    if any(key.startswith(("llm.output_messages", "embedding.embeddings")) for key in span.attributes):
        return False
    is_private_method = span.record.name.rpartition(".")[2].startswith("_")
    return is_private_method or span.duration < _QUICKEST_ANSWER_NS or (names_models and not span.call.model)


dialect = Dialect(
    "openinference",
    priority=-2,
    types_by_attribute={
        "openinference.span.kind": {"llm": "llm_request", "embedding": "llm_request", "tool": "tool", "agent": AGENT}
    },
    keys={
        "model": ["llm.model_name", "embedding.model_name"],
        "provider": ["llm.provider", "llm.system"],
        "input_tokens": ["llm.token_count.prompt"],
        "output_tokens": ["llm.token_count.completion"],
        "cache_read_tokens": ["llm.token_count.prompt_details.cache_read"],
        "cache_write_tokens": ["llm.token_count.prompt_details.cache_write"],
        "reasoning_tokens": ["llm.token_count.completion_details.reasoning"],
        "cost_usd": ["llm.cost.total"],
        "tool": ["tool.name"],
        "call_id": ["tool.id", "tool_call.id"],
        "agent": ["agent.name"],
    },
    revise=_revise,
)

"""OpenInference, the conventions of Arize Phoenix."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENT, UNTYPED, WORKFLOW, Span, ancestors_of, nearest_above

_QUICKEST_ANSWER_NS = 10_000_000
_STREAMS = (".astream_chat", ".stream_chat", ".astream_complete", ".stream_complete")


def _revise(draft: Draft) -> None:
    own = [span for span in draft.spans if span.dialect is dialect]
    requests = [span for span in own if span.type == "llm_request"]
    names_models = any(span.call and span.call.model for span in requests)
    for span in requests:
        if _calls_no_model(span, names_models):
            draft.retype(span, UNTYPED, span.record.name)
            span.call = None
        elif span.record.name.endswith(_STREAMS):
            _last_as_long_as_the_stream(span)
    _settle_agents(draft, [span for span in own if span.type == AGENT and not _is_named(span)])


def _is_named(agent: Span) -> bool:
    return bool(agent.fact("agent")) or "graph.node.id" in agent.attributes


def _settle_agents(draft: Draft, unnamed: list[Span]) -> None:
    """Any class with "agent" in its name is an `AGENT`, be it a parser, and so is a workflow around agents."""
    holds_work = ancestors_of([span for span in draft.spans if span.call or span.type == "tool"])
    for span in unnamed:
        is_described = span.call or span.fact("model")
        if span.parent and span not in holds_work and not is_described and "agent" in span.record.name.lower():
            draft.retype(span, UNTYPED, span.record.name)
    above = nearest_above(draft.spans, frozenset({AGENT, "tool"}))
    holds_agent = {above[span] for span in draft.spans if span.type == AGENT}
    for span in unnamed:
        if span in holds_agent:
            draft.retype(span, WORKFLOW)


def _last_as_long_as_the_stream(request: Span) -> None:
    """LlamaIndex's span can end on returning the stream, which the step around it then reads."""
    step = request.parent
    if step is None or step.type != UNTYPED or request.duration > (step.end - request.start) / 2:
        return
    scope = request.record.scope
    if not any(other.start > request.start and other.record.scope == scope for other in step.children):
        request.end = step.end


def _calls_no_model(span: Span, names_models: bool) -> bool:
    """Every method of a model's class is an `LLM`, even one that only prepares a request."""
    if span.call is None or span.call.is_reported or span.outcome != "completed":
        return False
    if any(key.startswith(("llm.output_messages", "embedding.embeddings")) for key in span.attributes):
        return False
    is_stream = span.record.name.endswith(_STREAMS)
    is_private_method = span.record.name.rpartition(".")[2].startswith("_")
    return (
        is_private_method
        or (span.duration < _QUICKEST_ANSWER_NS and not is_stream)
        or (names_models and not span.call.model)
    )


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
        "total_tokens": ["llm.token_count.total"],
        "cost_usd": ["llm.cost.total"],
        "tool": ["tool.name"],
        "call_id": ["tool.id", "tool_call.id"],
        "agent": ["agent.name"],
    },
    revise=_revise,
)

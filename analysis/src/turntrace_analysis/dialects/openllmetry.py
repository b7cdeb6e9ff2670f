"""OpenLLMetry, the conventions of Traceloop. Its newer spans follow the GenAI conventions too."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.spans import AGENT, WORKFLOW

dialect = Dialect(
    "openllmetry",
    priority=-3,
    types_by_attribute={
        "llm.request.type": dict.fromkeys(("chat", "completion", "embedding", "acompletion"), "llm_request"),
        "traceloop.span.kind": {"workflow": WORKFLOW, "agent": AGENT, "tool": "tool"},
    },
    # A LangChain agent is a `workflow` at the top, but only a `task` when a tool runs it.
    types={"AgentExecutor.task": WORKFLOW, "LangGraph.task": WORKFLOW},
    keys={
        "reasoning_tokens": ["llm.usage.reasoning_tokens"],
        "total_tokens": ["llm.usage.total_tokens"],
        "tool": ["gen_ai.tool.name", "traceloop.entity.name"],
        "agent": ["gen_ai.agent.name", "traceloop.entity.name"],
        "session_id": ["traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"],
    },
)

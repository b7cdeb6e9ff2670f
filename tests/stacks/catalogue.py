"""The stacks that are tried. Each names an app in `apps/` and a file in `requirements/`."""

from typing import NamedTuple


class Stack(NamedTuple):
    app: str
    title: str
    environment: str
    package: str
    instrumentation: str = ""
    """The package that the instrumented app uses, unless the stack's own is built in."""


_OPENINFERENCE = "openinference-instrumentation-"
STACKS = [
    Stack(
        "openai_loop", "A loop on Chat Completions", "common", "openai", "opentelemetry-instrumentation-genai-openai"
    ),
    Stack("openai_responses_loop", "A loop on Responses, streamed", "common", "openai", _OPENINFERENCE + "openai"),
    Stack("anthropic_loop", "A loop on Anthropic's Messages", "common", "anthropic", _OPENINFERENCE + "anthropic"),
    Stack("anthropic_tool_runner", "Anthropic's tool runner", "common", "anthropic", _OPENINFERENCE + "anthropic"),
    Stack("litellm_loop", "A loop on LiteLLM", "litellm", "litellm", _OPENINFERENCE + "litellm"),
    Stack("genai_loop", "A loop on google-genai", "adk", "google-genai", _OPENINFERENCE + "google-genai"),
    Stack("genai_automatic", "google-genai's function calling", "adk", "google-genai", _OPENINFERENCE + "google-genai"),
    Stack("adk_agent", "Google ADK", "adk", "google-adk", _OPENINFERENCE + "google-adk"),
    Stack(
        "claude_agent", "Claude Agent SDK", "claude-agent-sdk", "claude-agent-sdk", _OPENINFERENCE + "claude-agent-sdk"
    ),
    Stack("strands_agent", "Strands", "strands", "strands-agents"),
    Stack("agent_framework_agent", "Microsoft Agent Framework", "agent-framework", "agent-framework-core"),
    Stack("crewai_crew", "CrewAI", "crewai", "crewai", _OPENINFERENCE + "crewai"),
    Stack("langchain_chain", "A LangChain chain", "common", "langchain", _OPENINFERENCE + "langchain"),
    Stack("langgraph_agent", "LangGraph", "common", "langgraph", _OPENINFERENCE + "langchain"),
    Stack("openai_agents_agent", "openai-agents", "common", "openai-agents", _OPENINFERENCE + "openai-agents"),
    Stack("pydantic_ai_agent", "Pydantic AI", "common", "pydantic-ai-slim"),
    Stack("agno_agent", "Agno", "agno", "agno", _OPENINFERENCE + "agno"),
    Stack("llama_index_agent", "LlamaIndex", "llama-index", "llama-index-core", _OPENINFERENCE + "llama-index"),
]

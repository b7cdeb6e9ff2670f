"""Traces LangGraph's graphs and LangChain's agents. Nothing here is imported until the app imports LangGraph."""

from turntrace import Config, hookimpl

from ._adapter import adapter


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    """LangGraph pauses, and hands over to another agent, by raising."""
    names = {kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "langgraph.errors"}
    if "GraphBubbleUp" not in names:
        return None
    return "completed" if "ParentCommand" in names else "paused"

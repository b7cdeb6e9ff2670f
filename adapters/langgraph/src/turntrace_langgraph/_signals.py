"""LangGraph pauses, and hands over to another agent, by raising. Told by name, since it may not be installed."""


def signal_names(error: BaseException | None) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "langgraph.errors"}


def is_pause(error: BaseException | None) -> bool:
    return error is not None and not signal_names(error).isdisjoint(("GraphInterrupt", "GraphDrained"))

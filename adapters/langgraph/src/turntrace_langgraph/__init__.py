"""Traces LangGraph's graphs, and LangChain's agents and chains. Nothing is imported until the app imports them."""

from typing import Any

from turntrace import Config, hookimpl

from ._adapter import adapter, chain_adapter
from ._signals import signal_names

__all__: list[str] = []


def _chain_patches() -> list[Any]:
    from . import _chains, _models, _tools

    return [*_chains.PATCHES, *_models.PATCHES, *_tools.PATCHES]


def _graph_patches() -> list[Any]:
    import langchain_core.language_models.chat_models  # noqa: F401  (so that a graph without a model has its tools traced)

    from . import _graphs, _middleware

    return [*_graphs.PATCHES, *_middleware.PATCHES]


@hookimpl
def turntrace_configure(config: Config) -> None:
    chain_adapter.configure(config, _chain_patches)
    adapter.configure(config, _graph_patches)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    names = signal_names(error)
    if "GraphBubbleUp" not in names:
        return None
    return "completed" if "ParentCommand" in names else "paused"

"""Traces pydantic-ai's agents, once the app has imported pydantic-ai."""

import sys
from typing import Any

from turntrace import Config, hookimpl

from ._adapter import adapter

__all__: list[str] = []


def _patches() -> list[Any]:
    from . import _agents, _built_in, _hooks, _models, _replay, _tools

    return [*part.PATCHES for part in (_agents, _built_in, _hooks, _models, _replay, _tools)]


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    if not adapter.on:
        return None
    signals = sys.modules["pydantic_ai.exceptions"]
    if isinstance(error, signals.ApprovalRequired | signals.CallDeferred):
        return "paused"
    return "cancelled" if isinstance(error, signals.RunCancelled) else None

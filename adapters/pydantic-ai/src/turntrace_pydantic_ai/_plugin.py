"""The hooks. Only this module is loaded in an app that does not use pydantic-ai."""

import sys

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter


def _install() -> None:
    from . import _agents, _built_in, _hooks, _models, _tools

    for part in (_agents, _built_in, _hooks, _models, _tools):
        part.install()


adapter = Adapter(
    "pydantic-ai", module="pydantic_ai", distribution="pydantic-ai-slim", versions=">=2.84,<3", install=_install
)


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    if not adapter.on:
        return None
    signals = sys.modules["pydantic_ai.exceptions"]
    if isinstance(error, signals.ApprovalRequired | signals.CallDeferred):
        return "paused"
    return "cancelled" if isinstance(error, signals.RunCancelled) else None

"""The turntrace adapter for openai-agents.

It wraps the framework's classes. A trace processor would hear nothing once the app turns the framework's own
tracing off or replaces the processors.
"""

import sys
from typing import Any

from turntrace import Config, hookimpl

from ._adapter import adapter

__all__: list[str] = []

_TRIPWIRES = [f"{side}GuardrailTripwireTriggered" for side in ("Input", "Output", "ToolInput", "ToolOutput")]


def _patches() -> list[Any]:
    from . import _computers, _function_tools, _hooks, _models, _runner, _saved_state, _tool_lists

    parts = (_saved_state, _function_tools, _tool_lists, _computers, _hooks, _models, _runner)
    return [*part.PATCHES for part in parts]


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    if adapter.on and isinstance(error, tuple(getattr(sys.modules["agents"], name, ()) for name in _TRIPWIRES)):
        return "denied"
    return None

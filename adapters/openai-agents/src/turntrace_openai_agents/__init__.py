"""The turntrace adapter for openai-agents.

It wraps the framework's public classes. A trace processor would hear nothing once the app turns the framework's own
tracing off or replaces the processors.
"""

import sys

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter

__all__: list[str] = []

_TRIPWIRES = [f"{side}GuardrailTripwireTriggered" for side in ("Input", "Output", "ToolInput", "ToolOutput")]


def _install() -> None:
    from . import _callbacks, _function_tools, _hooks, _models, _other_tools, _runner, _saved_state

    for part in (_saved_state, _function_tools, _other_tools, _callbacks, _hooks, _models, _runner):
        part.install()


adapter = Adapter("openai-agents", module="agents", distribution="openai-agents", versions=">=0.21", install=_install)


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config)


@hookimpl
def turntrace_outcome(error: BaseException) -> str | None:
    if adapter.on and isinstance(error, tuple(getattr(sys.modules["agents"], name, ()) for name in _TRIPWIRES)):
        return "denied"
    return None

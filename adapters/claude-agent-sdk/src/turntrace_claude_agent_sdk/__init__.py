"""The turntrace adapter for the Claude Agent SDK.

The agent is Claude Code, in another process. The adapter follows the messages that the SDK exchanges with it.
"""

from typing import Any

from turntrace import Config, hookimpl

from ._adapter import adapter

__all__: list[str] = []


def _patches() -> list[Any]:
    from ._transport import PATCHES

    return PATCHES


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)

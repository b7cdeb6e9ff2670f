"""Carries the trace across MCP, so that a server's work stands under the tool call that asked for it.

It writes no span. The tool call is the framework's span, or MCP's own from version 2 on.
"""

from typing import TYPE_CHECKING

from turntrace import Config, hookimpl

from ._adapter import adapter

if TYPE_CHECKING:
    from turntrace_adapterkit.patching import AnyPatch


def _patches() -> list["AnyPatch"]:
    from . import _context, _servers

    return [*_servers.PATCHES, *_context.patches()]


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)

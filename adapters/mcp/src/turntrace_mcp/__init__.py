"""Carries the trace across MCP, so that a server's work stands under the tool call that asked for it."""

from typing import TYPE_CHECKING

from turntrace import Config, hookimpl

from ._adapter import adapter

if TYPE_CHECKING:
    from turntrace_adapterkit.patching import AnyPatch


def _patches() -> list[AnyPatch]:
    from . import _context, _servers, _tools

    return [*_servers.PATCHES, *_tools.PATCHES, *_context.patches()]


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)

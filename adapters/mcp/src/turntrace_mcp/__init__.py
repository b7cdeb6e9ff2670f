"""Carries the trace across MCP, so that a server's work stands under the tool call that asked for it."""

from turntrace import Config, hookimpl
lazy from turntrace_adapterkit.patching import AnyPatch

from ._adapter import adapter
lazy from . import _context, _servers, _tools


def _patches() -> list[AnyPatch]:
    return [*_servers.PATCHES, *_tools.PATCHES, *_context.patches()]


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)

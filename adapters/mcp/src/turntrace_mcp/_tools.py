"""In a loop written by hand no span is open around an MCP call, so the call gets a tool span in the inferred turn."""

from typing import Any

import mcp
import turntrace
from turntrace_adapterkit import loops
from turntrace_adapterkit.patching import Function, Patch
from turntrace_tools import tool

from ._adapter import adapter


@adapter.guarded
def _tool_span(name: str) -> turntrace.Span | None:
    turn = None if turntrace.current() else loops.turn_waiting_for(loops.ToolRef(None, name))
    return tool(name, parent=turn) if turn else None


def _call_tool(original: Function) -> Function:
    async def call_tool(self: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        span = _tool_span(name) if adapter.on else None
        if span is None:
            return await original(self, name, *args, **kwargs)
        with span:
            result = await original(self, name, *args, **kwargs)
            if getattr(result, "is_error", False) or getattr(result, "isError", False):  # versions 2 and 1
                span.end("failed")
            return result

    return call_tool


PATCHES = [Patch(mcp.ClientSession, "call_tool", _call_tool, parameters=("name",))]

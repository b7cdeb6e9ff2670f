"""A server that the client starts gets only a few of its variables. Ours go too, so that it records beside it."""

import os

import turntrace
from turntrace_adapterkit.patching import Function, OnImport, Patch

from ._adapter import adapter

_OURS = ("TURNTRACE_", "_TURNTRACE_")
# A server outlives the span that it was started in, and each request names its own parent.
_CONTEXT = ("TRACEPARENT", "TRACESTATE", "BAGGAGE")


@adapter.guarded
def _our_variables() -> dict[str, str]:
    ours = {name: value for name, value in os.environ.items() if name.startswith(_OURS)}
    return {name: value for name, value in turntrace.child_env(ours).items() if name not in _CONTEXT}


def _default_environment(original: Function) -> Function:
    def get_default_environment() -> dict[str, str]:
        return {**original(), **((adapter.on and _our_variables()) or {})}

    return get_default_environment


PATCHES = [OnImport("mcp.client.stdio", lambda stdio: [Patch(stdio, "get_default_environment", _default_environment)])]

"""The one model that every command works from: spans in trees, whoever wrote them."""

from turntrace_cli.tree.build import build_trace, build_turns
from turntrace_cli.tree.dialects import agent_hosted_by
from turntrace_cli.tree.links import connect, with_launched
from turntrace_cli.tree.model import CATEGORIES, SCOPES, Call, Span, Trace, Turn, walk

__all__ = [
    "CATEGORIES",
    "SCOPES",
    "Call",
    "Span",
    "Trace",
    "Turn",
    "agent_hosted_by",
    "build_trace",
    "build_turns",
    "connect",
    "walk",
    "with_launched",
]

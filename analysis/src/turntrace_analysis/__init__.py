"""Reads agents' traces, and says where each turn's time and money went. It prints nothing.

Data flows one way: formats → records → dialects → trees → time and usage → rows.
"""

from turntrace_analysis.errors import InputError, NoTurn
from turntrace_analysis.formats.documents import decode
from turntrace_analysis.measures import words
from turntrace_analysis.measures.as_dict import milliseconds, usage_json
from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.timing import Split, split_time
from turntrace_analysis.measures.usage import Usage, usage_by_span
from turntrace_analysis.reading.files import default_folder
from turntrace_analysis.reading.reader import Reader
from turntrace_analysis.selection import last_turn, load, read_turns, turns_since
from turntrace_analysis.spans import (
    BRIDGE,
    CATEGORIES,
    DUPLICATE,
    FOREIGN,
    SCOPES,
    UNCOUNTED,
    UNTYPED,
    Call,
    Span,
    walk,
)
from turntrace_analysis.tree.build import build_trace, build_turns
from turntrace_analysis.tree.dialects import agent_hosted_by
from turntrace_analysis.tree.links import connect, with_launched
from turntrace_analysis.turn import Trace, Turn

__all__ = [
    "BRIDGE",
    "CATEGORIES",
    "DUPLICATE",
    "FOREIGN",
    "SCOPES",
    "UNCOUNTED",
    "UNTYPED",
    "Call",
    "InputError",
    "NoTurn",
    "Reader",
    "Span",
    "Split",
    "Trace",
    "Turn",
    "Usage",
    "agent_hosted_by",
    "build_trace",
    "build_turns",
    "connect",
    "decode",
    "default_folder",
    "headline",
    "last_turn",
    "load",
    "milliseconds",
    "read_turns",
    "split_time",
    "turns_since",
    "usage_by_span",
    "usage_json",
    "walk",
    "with_launched",
    "words",
]

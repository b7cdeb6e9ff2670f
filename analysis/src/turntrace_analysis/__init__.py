"""Reads agents' traces, and says where each turn's time and money went. It prints nothing.

Data flows one way: formats → records → dialects → trees → time and usage → rows.
"""

from turntrace_export.files import default_folder

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft, Log
from turntrace_analysis.errors import InputError, NoTurn
from turntrace_analysis.facts import FACTS
from turntrace_analysis.failures import WITHHELD, Failure
from turntrace_analysis.formats.documents import decode, decode_all
from turntrace_analysis.measures import words
from turntrace_analysis.measures.as_dict import milliseconds, usage_json
from turntrace_analysis.measures.context import Within
from turntrace_analysis.measures.rows import Row
from turntrace_analysis.measures.timing import Split, split_time
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.reading.reader import Reader, records_in
from turntrace_analysis.reading.side_files import open_spans
from turntrace_analysis.selection import last_turn, load, read_turns, select, stream_turns, turns_since
from turntrace_analysis.spans import (
    AGENT,
    BRIDGE,
    CATEGORIES,
    CATEGORY_OF,
    DUPLICATE,
    FOREIGN,
    SCOPES,
    UNCOUNTED,
    UNTYPED,
    WORKFLOW,
    Call,
    Span,
    ancestors_of,
    nearest_above,
    walk,
)
from turntrace_analysis.totals import Totals
from turntrace_analysis.tree.build import build_trace, build_turns
from turntrace_analysis.tree.groups import group_key, safe_facts
from turntrace_analysis.tree.links import connect, with_launched
from turntrace_analysis.turn import Trace, Turn

__all__ = [
    "AGENT",
    "BRIDGE",
    "CATEGORIES",
    "CATEGORY_OF",
    "DUPLICATE",
    "FACTS",
    "FOREIGN",
    "SCOPES",
    "UNCOUNTED",
    "UNTYPED",
    "WITHHELD",
    "WORKFLOW",
    "Call",
    "Dialect",
    "Draft",
    "Failure",
    "InputError",
    "Log",
    "NoTurn",
    "Reader",
    "Row",
    "Span",
    "Split",
    "Totals",
    "Trace",
    "Turn",
    "Usage",
    "Within",
    "ancestors_of",
    "build_trace",
    "build_turns",
    "connect",
    "decode",
    "decode_all",
    "default_folder",
    "group_key",
    "last_turn",
    "load",
    "milliseconds",
    "nearest_above",
    "open_spans",
    "read_turns",
    "records_in",
    "safe_facts",
    "select",
    "split_time",
    "stream_turns",
    "turns_since",
    "usage_json",
    "walk",
    "with_launched",
    "words",
]

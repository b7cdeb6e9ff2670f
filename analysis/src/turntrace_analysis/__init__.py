"""Reads agents' traces, and says where each turn's time and money went. It prints nothing.

Data flows one way: formats → records → dialects → trees → time and usage → rows.
"""

lazy from turntrace_export.files import default_folder

lazy from turntrace_analysis.advice.advisor import Advisor, Change
lazy from turntrace_analysis.advice.findings import Advice, Finding, advise
lazy from turntrace_analysis.comparison.difference import Diff, diff
lazy from turntrace_analysis.dialect import Dialect
lazy from turntrace_analysis.draft import Draft, Log
lazy from turntrace_analysis.errors import InputError, NoTurn
lazy from turntrace_analysis.facts import FACTS
lazy from turntrace_analysis.failures import WITHHELD, Failure
lazy from turntrace_analysis.filters import BUILT_IN_KEYS, EVERY_TURN, Filter, has_failure, values_of
lazy from turntrace_analysis.formats.documents import decode, decode_all
lazy from turntrace_analysis.measures import words
lazy from turntrace_analysis.measures.as_dict import milliseconds, usage_json
lazy from turntrace_analysis.measures.causes import Without, duration_of
lazy from turntrace_analysis.measures.context import Within
lazy from turntrace_analysis.measures.rows import Row
lazy from turntrace_analysis.measures.timing import Split, split_time
lazy from turntrace_analysis.measures.usage import Usage
lazy from turntrace_analysis.reading.reader import Reader, records_in
lazy from turntrace_analysis.reading.side_files import open_spans
lazy from turntrace_analysis.scanning import scan
lazy from turntrace_analysis.selection import last_turn, load, select, stream_turns, turns_since
lazy from turntrace_analysis.spans import (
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
lazy from turntrace_analysis.totals import Totals, stats
lazy from turntrace_analysis.tree.build import build_turns
lazy from turntrace_analysis.tree.groups import group_key, safe_facts
lazy from turntrace_analysis.tree.links import connect, with_launched
lazy from turntrace_analysis.turn import Trace, Turn

__all__ = [
    "AGENT",
    "BRIDGE",
    "BUILT_IN_KEYS",
    "CATEGORIES",
    "CATEGORY_OF",
    "DUPLICATE",
    "EVERY_TURN",
    "FACTS",
    "FOREIGN",
    "SCOPES",
    "UNCOUNTED",
    "UNTYPED",
    "WITHHELD",
    "WORKFLOW",
    "Advice",
    "Advisor",
    "Call",
    "Change",
    "Dialect",
    "Diff",
    "Draft",
    "Failure",
    "Filter",
    "Finding",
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
    "Without",
    "advise",
    "ancestors_of",
    "build_turns",
    "connect",
    "decode",
    "decode_all",
    "default_folder",
    "diff",
    "duration_of",
    "group_key",
    "has_failure",
    "last_turn",
    "load",
    "milliseconds",
    "nearest_above",
    "open_spans",
    "records_in",
    "safe_facts",
    "scan",
    "select",
    "split_time",
    "stats",
    "stream_turns",
    "turns_since",
    "usage_json",
    "values_of",
    "walk",
    "with_launched",
    "words",
]

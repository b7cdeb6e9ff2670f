"""A turn's time by what caused it, and its duration with people's waits left out."""

from collections import defaultdict
from typing import Literal, NamedTuple

import msgspec

from turntrace_analysis.errors import InputError
from turntrace_analysis.measures.measured_turn import MeasuredTurn
from turntrace_analysis.measures.timing import split_time
from turntrace_analysis.spans import FOREIGN, UNTYPED, Span

Without = Literal["user"] | None
_NAMED_BY_TOOL = frozenset({"tool.execution", "tool.blocked_on_user"})
_WORDS = {"llm_request": "model", "tool.execution": "tool", "tool.blocked_on_user": "approval of", "subagent": "agent"}


class Cause(NamedTuple):
    type: str
    name: str
    """For an execution or a wait, its tool's."""

    def __str__(self) -> str:
        if self.type == "interaction":
            return f"own work of {self.name}" if self.name else "the agent's own work"
        if self.type == "tool.blocked_on_user" and not self.name:
            return "waiting for the person"
        return f"{_WORDS.get(self.type, self.type)} {self.name}".rstrip()


def cause_of(span: Span) -> tuple[str, str]:
    """The fields of a `Cause`, as a plain tuple, which is quicker to make."""
    if span.type not in _NAMED_BY_TOOL:
        return span.type, span.name
    tool = span.parent
    while tool is not None and (tool.type == UNTYPED or tool.type in _NAMED_BY_TOOL or tool.type == "hook"):
        tool = tool.parent
    return span.type, tool.name if tool is not None and tool.type == "tool" else span.name


class Spent(msgspec.Struct, gc=False):
    """What the spans of one cause took, in nanoseconds."""

    own: float = 0
    """The time that was theirs, as the turn was waiting for them."""
    running: float = 0
    """The time for which they worked, whether or not the turn was waiting for something slower."""
    spans: float = 0

    def add(self, other: Spent, weight: float = 1) -> None:
        self.own += other.own * weight
        self.running += other.running * weight
        self.spans += other.spans * weight


Causes = defaultdict[tuple[str, str], Spent]


def add_causes(turn: MeasuredTurn, without: Without, causes: Causes) -> None:
    """Another library's span is a part of the typed span above it."""
    entries: dict[Span | None, Spent] = {}
    for row in turn.rows:
        span = row.span
        if span.category == without:
            continue
        spent = entries.get(span.parent) if span.type in FOREIGN else None
        if spent is None:
            spent = causes[cause_of(span)]
            spent.spans += 1
            spent.running += _working_time(span, row.own)
        spent.own += row.own
        entries[span] = spent


def _working_time(span: Span, own: int) -> int:
    for child in span.children:
        if child.type not in FOREIGN:
            return own  # it mostly waits for its children
    return (span.retried_at or span.end) - span.start


def duration_of(turn: MeasuredTurn, without: Without = None) -> int:
    return turn.root.duration - (turn.split.by_category[without] if without else 0)


def time_of(turn: MeasuredTurn, without: Without = None) -> dict[str, int]:
    """By category. It adds up to `duration_of`."""
    return turn.split.by_category | {without: 0} if without else turn.split.by_category


def span_duration(span: Span, without: Without) -> int:
    if not without or (not span.children and span.category != without):
        return span.end - span.start
    return span.duration - split_time(span).by_category[without]


def checked(without: Without) -> Without:
    if without not in (None, "user"):
        raise InputError(f"Only 'user' can be left out of durations, and not {without!r}.")
    return without

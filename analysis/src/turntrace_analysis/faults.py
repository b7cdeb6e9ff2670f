"""Broken edges in a trace's tree."""

from collections.abc import Iterator
from typing import NamedTuple

from turntrace_analysis.measures.schedule import GRACE_NS
from turntrace_analysis.spans import FOREIGN, SCOPES, Span
from turntrace_analysis.turn import Trace

FAULTS = ("missing_parent", "late_start", "outside_tool", "parent_cycle")
NOTES = ("swept", "lost", "aborted", "outside_turn")


class Finding(NamedTuple):
    kind: str
    """One of `FAULTS` or `NOTES`."""
    span: Span


def findings(trace: Trace) -> Iterator[Finding]:
    # The parent of a span may be yet to come, or may have died with its process.
    is_finished = not any(span.outcome in ("running", "lost") for span in trace.spans)
    cycles = set(trace.cycles)
    maybe_in_tool: set[Span | None] = set()
    for span in trace.spans:
        parent = span.parent
        is_orphan = span.adopted or (parent is None and bool(span.parent_id))
        is_in_tool = is_orphan or parent in maybe_in_tool
        if span.type == "tool" or (is_in_tool and span.type not in SCOPES):
            maybe_in_tool.add(span)

        if span in cycles:
            yield Finding("parent_cycle", span)
        elif span.type not in FOREIGN and span.type != "interaction":
            if is_orphan and is_finished:
                yield Finding("missing_parent", span)
            if parent and span.start > parent.end + GRACE_NS and not _takes_late_work(parent):
                yield Finding("late_start", span)
            if span.type == "tool.execution" and not is_in_tool:
                yield Finding("outside_tool", span)
        if span.swept:
            yield Finding("swept", span)
        elif span.outcome == "lost":
            yield Finding("lost", span)
        elif span.outcome == "aborted":
            yield Finding("aborted", span)
    yield from (Finding("outside_turn", turn.root) for turn in trace.turns if turn.stray and not turn.root.parent_id)


def _takes_late_work(parent: Span) -> bool:
    if parent.type in SCOPES or parent.swept or parent.outcome in ("running", "lost"):
        return True
    return parent.attributes.get("turntrace.scope") is True

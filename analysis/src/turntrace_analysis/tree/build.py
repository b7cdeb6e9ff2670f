"""From records, in any order and with repeats, to trees and turns."""

import functools
from collections.abc import Iterable, Sequence

import msgspec
from turntrace_export.otlp import LogRecord, Record

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import IN_ORDER, Draft, Log
from turntrace_analysis.errors import InputError
from turntrace_analysis.spans import AGENT, DUPLICATE, SCOPES, UNTYPED, WORKFLOW, Span, walk
from turntrace_analysis.tree import calls, duplicates, orphans, placing
from turntrace_analysis.tree.agent_totals import note_missing_calls, settle_totals
from turntrace_analysis.tree.attempts import gather_attempts
from turntrace_analysis.tree.background import detach_background_runs
from turntrace_analysis.tree.clocks import align_clocks
from turntrace_analysis.tree.continuations import merge_continuations
from turntrace_analysis.tree.counts import settle_counts
from turntrace_analysis.tree.groups import Group, by_group, joints_of, resolve
from turntrace_analysis.tree.interpret import Interpreted, interpret, interpret_log
from turntrace_analysis.tree.layouts import Layout
from turntrace_analysis.tree.links import connect
from turntrace_analysis.tree.retries import find_retries
from turntrace_analysis.tree.turns import find_turns, resolve_workflows
from turntrace_analysis.tree.twin_traces import sightings_in, twin_traces
from turntrace_analysis.turn import Trace, Turn


def build_turns(spans: Iterable[Record], logs: Iterable[LogRecord] = ()) -> list[Turn]:
    """The turns among records of any traces, in order of start and linked both ways. The records are not changed."""
    spans, logs = list(spans), list(logs)
    groups = by_group(spans, logs, resolve([*joints_of(spans, logs), *twin_traces(sightings_in(spans))]))
    return connect(turn for trace in build_traces(list(groups.values())) for turn in trace.turns)


def build_traces(groups: list[Group]) -> list[Trace]:
    """Each step is taken for all the traces before the next, which keeps its code in the processor's cache."""
    interpreted = [interpret(group.spans) for group in groups]
    drafts = [_draft(each, group.logs) for each, group in zip(interpreted, groups, strict=True)]
    return [_finish(draft, cycles) for draft, cycles in drafts]


def _draft(interpreted: Interpreted, logs: list[LogRecord]) -> tuple[Draft, list[Span]]:
    """The tree in its final shape, and the spans at which cycles were cut."""
    habits = _habits(frozenset(interpreted.layouts))
    draft, cycles = _link(interpreted.spans, _read_logs(logs) if logs else [], habits.resumes)
    revisers = _in_order({*habits.revisers, *(log.dialect for log in draft.logs)}) if logs else habits.revisers
    for dialect in revisers:
        _revise(draft, dialect)

    unused_totals = {}
    # Only one exact producer, in one process and with no call inside another, is taken at its word.
    if not (habits.is_exact and interpreted.has_one_source) or _has_nested_calls(draft):
        align_clocks(draft.spans)
        draft.sort()
        settle_counts(draft.spans)
        gather_attempts(draft)
        calls.merge_nested(draft)
        duplicates.merge_duplicates(draft)
        placing.place_by_time(draft)
        resolve_workflows(draft)
        orphans.adopt(draft)
        placing.lift_tools_that_hold_turns(draft)
        placing.mark_incidental(draft.spans)
        unused_totals = settle_totals(draft.spans)
    note_missing_calls(draft.spans, unused_totals)
    detach_background_runs(draft)
    return draft, cycles


def _finish(draft: Draft, cycles: list[Span]) -> Trace:
    ordered = draft.spans
    find_retries(ordered)
    turns = find_turns(draft)
    _set_categories(ordered)
    return Trace(ordered[0].trace_id if ordered else "", ordered, turns, cycles)


class _Habits(msgspec.Struct):
    """What the layouts of a trace's spans tell of it."""

    revisers: list[Dialect]
    is_exact: bool
    resumes: bool


@functools.lru_cache(maxsize=1024)
def _habits(layouts: frozenset[Layout]) -> _Habits:
    dialects = {layout.dialect for layout in layouts}
    return _Habits(
        _in_order({dialect for layout in layouts for dialect in layout.revisers}),
        len(dialects) == 1
        and all(dialect and dialect.exact and dialect.is_convention for dialect in dialects)
        and all(layout.type != WORKFLOW for layout in layouts),
        any(layout.resumes is not None for layout in layouts),
    )


def _in_order(dialects: Iterable[object]) -> list[Dialect]:
    """A producer's dialect has the last word, after the conventions that it builds on."""
    found = [dialect for dialect in dialects if isinstance(dialect, Dialect)]
    return sorted(found, key=lambda dialect: (not dialect.is_convention, dialect.name))


def _read_logs(records: Sequence[LogRecord]) -> list[Log]:
    """In order of time, and each once: a file can be given twice, and a sender can repeat a batch."""
    logs = map(interpret_log, records)
    unique = {(log.time, log.name, log.span_id, repr(log.attributes)): log for log in logs}
    return sorted(unique.values(), key=lambda log: log.time)


def _link(spans: list[Span], logs: list[Log], resumes: bool) -> tuple[Draft, list[Span]]:
    """Hangs each span under the parent that it names. Also returns the spans at which cycles were cut."""
    by_id = {span.span_id: span for span in spans}
    if len(by_id) < len(spans):
        by_id = {span.span_id: span for span in sorted(spans, key=_how_final)}
        spans = list(by_id.values())
    spans.sort(key=IN_ORDER)
    if resumes:
        spans = merge_continuations(spans, by_id)

    by_id.pop("", None)  # a span without an id is nobody's parent
    roots = []
    for span in spans:
        parent = by_id.get(span.parent_id)
        if parent is None:
            roots.append(span)
        else:
            span.parent = parent
            parent.children.append(span)
    ordered = walk(*roots)
    cycles = _cut_cycles(spans, ordered) if len(ordered) < len(spans) else []
    if cycles:
        roots += cycles
        ordered = walk(*roots)
    return Draft(roots, ordered, by_id, logs), cycles


def _how_final(span: Span) -> tuple[bool, int, int]:
    return span.outcome not in ("running", "lost"), span.end, len(span.record.attributes or ())


def _cut_cycles(spans: list[Span], reached: list[Span]) -> list[Span]:
    """Makes a root of the earliest span of each cycle."""
    seen = set(reached)
    cut = []
    for span in spans:
        path: list[Span] = []
        step: Span | None = span
        while step is not None and step not in seen:
            seen.add(step)
            path.append(step)
            step = step.parent
        if step in path:
            first = min(path[path.index(step) :], key=lambda each: (each.start, -each.end, each.span_id))
            assert first.parent is not None
            first.parent.children.remove(first)
            first.parent = None
            cut.append(first)
    return cut


def _revise(draft: Draft, dialect: Dialect) -> None:
    if dialect.revise is None:
        return
    try:
        dialect.revise(draft)
    except Exception as error:  # a tree that is half revised would give wrong answers
        where = draft.roots[0].trace_id if draft.roots else "of log records"
        raise InputError(f"The dialect {dialect.name} cannot read the trace {where}: {error!r}") from error


def _has_nested_calls(draft: Draft) -> bool:
    for span in draft.spans:
        if span.type == "llm_request" or span.type == "tool":
            if span.parent is not None and span.parent.type not in SCOPES:
                return True
        elif span.call or span.type == DUPLICATE:
            return True
    return False


def _set_categories(spans: list[Span]) -> None:
    for span in spans:
        if span.type == "tool":
            if span.children and _is_only_a_frame(span):
                span.category = "other"
        elif span.type == UNTYPED:
            span.category = span.parent.category if span.parent else "other"
        elif span.type == AGENT:
            span.type = "subagent"


def _is_only_a_frame(tool: Span) -> bool:
    """Whether the tool's work has a span of its own, or never ran. The rest of its time is then the agent's."""
    for child in tool.children:
        if child.type in ("tool.execution", "subagent", AGENT):
            return True
    has_gate = any(child.type in ("tool.blocked_on_user", "hook") for child in tool.children)
    return has_gate and (tool.is_exact or tool.outcome == "denied")

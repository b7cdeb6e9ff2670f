"""From one trace's records, in any order and with repeats, to its trees and turns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from turntrace_export.otlp import Record, hex_id

from turntrace_analysis.spans import FOREIGN, UNTYPED, Span, walk
from turntrace_analysis.tree.calls import add_continued, count_once
from turntrace_analysis.tree.dialects import AGENT, interpret, invoker_of
from turntrace_analysis.tree.links import connect
from turntrace_analysis.turn import Trace, Turn

_AGENTS = frozenset({"interaction", "subagent", AGENT})
_TOOL_PARTS = frozenset({"tool.blocked_on_user", "tool.execution", "hook", "subagent", AGENT})
_IN_ORDER = attrgetter("start", "end", "span_id")


def build_turns(records: Iterable[Record]) -> list[Turn]:
    """The turns among records of any traces, in order of start and linked both ways. The records are not changed."""
    traces = defaultdict(list)
    for record in records:
        traces[hex_id(record.trace_id, 32)].append(record)
    return connect(turn for each in traces.values() for turn in build_trace(each).turns)


def build_trace(records: Sequence[Record]) -> Trace:
    """The records must share one trace id. They are not changed, so a trace can be built again when it has grown."""
    spans = list(map(interpret, records))
    by_id = {span.span_id: span for span in spans}
    if len(by_id) < len(spans):
        by_id = {span.span_id: span for span in sorted(spans, key=_how_final)}
        spans = list(by_id.values())
    spans.sort(key=_IN_ORDER)
    if any([span.resumes for span in spans]):  # noqa: C419 (a list is quicker here)
        spans = _merge_continuations(spans, by_id)

    roots = []
    for span in spans:
        parent = by_id.get(span.parent_id) if span.parent_id else None
        if parent is None:
            roots.append(span)
            continue
        span.parent = parent
        parent.children.append(span)
        if parent.type == "tool" and span.type in _TOOL_PARTS:
            parent.category = "other"
    ordered = walk(*roots)
    cycles = _cut_cycles(spans, ordered) if len(ordered) < len(spans) else []
    if cycles:
        roots += cycles
        ordered = walk(*roots)

    count_once(ordered)
    trace_id = hex_id(records[0].trace_id, 32)
    turns = _find_turns(trace_id, roots, ordered)
    for span in ordered:
        if span.type == UNTYPED and span.parent:
            span.category = span.parent.category
        elif span.type == AGENT:
            span.type = "subagent"
    return Trace(trace_id, ordered, turns, cycles)


def _how_final(span: Span) -> tuple[bool, int, int]:
    return span.outcome not in ("running", "lost"), span.end, len(span.record.attributes or ())


def _merge_continuations(spans: list[Span], by_id: dict[str, Span]) -> list[Span]:
    """Folds each continuation into its first part, and makes its id stand for that part."""
    continuations = defaultdict(list)
    for span in spans:
        if span.resumes in by_id and span.resumes:
            continuations[span.resumes].append(span)
    for first in spans:
        if first.resumes and first.resumes in by_id:
            continue
        parts = continuations.pop(first.span_id, [])
        for part in parts:
            parts += continuations.pop(part.span_id, ())
        parts.sort(key=attrgetter("end"))
        for part in parts:
            by_id[part.span_id] = first
            first.end, first.outcome, first.swept = max(first.end, part.end), part.outcome, part.swept
            first.name = first.name or part.name
            first.call = add_continued(first.call, part.call)
        first.continuations = tuple(part.record for part in parts)
    return [span for span in spans if by_id[span.span_id] is span]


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


def _find_turns(trace_id: str, roots: list[Span], ordered: list[Span]) -> list[Turn]:
    def turn(root: Span, stray: bool = False) -> Turn:
        return Turn(trace_id, root, ordered if roots == [root] else walk(root), stray)

    agents = []
    outside = list(roots)
    for span in outside:
        if span.type in _AGENTS:
            agents.append(span)
        else:
            outside += span.children
    turns = [turn(agent) for agent in agents]
    for each in turns:
        root = each.root
        if root.type != "interaction":
            each.invoker_ids = invoker_of(root)
        if root.type == AGENT:
            root.type = "subagent" if each.invoker_ids else "interaction"
    if len(outside) == len(agents):
        return turns

    taken = set(agents)
    if not agents:
        turns = [each for each in map(turn, roots) if any(span.call for span in each.spans[1:])]
        taken = {each.root for each in turns}
    holds_turn = set()
    for span in reversed(outside):
        if span in taken or span in holds_turn:
            holds_turn.add(span.parent)
    rest = [root for root in roots if root not in taken]
    for span in rest:
        if span.type in FOREIGN or span in holds_turn:
            rest += (child for child in span.children if child not in taken)
        else:
            turns.append(turn(span, stray=True))
    return turns

"""Two spans for one call are one node, whether they are nested, side by side or in two processes."""

from bisect import bisect_left
from collections import defaultdict

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENTS, CALLS, Span, ancestors_of, nearest_above
from turntrace_analysis.tree.ancestry import Ancestry
from turntrace_analysis.tree.calls import combined
from turntrace_analysis.tree.likeness import (
    SLACK_NS,
    id_of,
    is_same_agent,
    is_same_call,
    overlap,
    unlikeness,
    wraps_same_tool_call,
    writer_key,
)

_NEIGHBOURS = 16  # how many spans on either side, by start, can be a span's twin without sharing an id
_WORK = AGENTS | CALLS


def merge_duplicates(draft: Draft) -> None:
    _merge_nested(draft)
    had_requests = ancestors_of([span for span in draft.spans if span.type == "llm_request"])
    for types in (AGENTS, frozenset({"llm_request"}), frozenset({"tool"})):
        _merge_side_by_side(draft, types)
    _drop_inferred_tools(draft)
    _drop_emptied_agents(draft, had_requests)


def _merge_nested(draft: Draft) -> None:
    """Of a tool or an agent inside its twin, the outer one stays, as it also covers the approval and the transport."""
    above = nearest_above(draft.spans, _WORK)
    keepers: dict[Span, Span] = {}
    for inner, outer in above.items():
        outer = outer and keepers.get(outer, outer)
        if outer is None or outer.inferred or not overlap(outer, inner):
            continue
        if inner.type == outer.type == "tool":
            is_twin = wraps_same_tool_call(outer, inner)
        else:
            is_twin = inner.type in AGENTS and outer.type in AGENTS and is_same_agent(outer, inner)
        if is_twin:
            keepers[inner] = outer
            _take_over(outer, inner)
            draft.mark_duplicate(inner, inner.parent)


def _merge_side_by_side(draft: Draft, types: frozenset[str]) -> None:
    by_writer = defaultdict(list)
    for span in draft.spans:
        if span.type in types and not span.inferred:
            by_writer[writer_key(span)].append(span)
    if len(by_writer) < 2:
        return
    writer_of = {span: writer for writer, spans in by_writer.items() for span in spans}
    tree = Ancestry(draft.spans)
    pairs = [
        (one, other)
        for one, other in _candidates(list(writer_of))
        if writer_of[one] != writer_of[other] and tree.may_be_twins(one, other) and is_same_call(one, other)
    ]
    # The closest pairs go first, and a writer has one span for each call, so that look-alikes pair off.
    keepers: dict[Span, Span] = {}
    writers = {span: {writer} for span, writer in writer_of.items()}
    for one, other in sorted(pairs, key=lambda pair: unlikeness(*pair)):
        while one in keepers:
            one = keepers[one]
        while other in keepers:
            other = keepers[other]
        if writers[one].isdisjoint(writers[other]):
            twin, keeper = sorted((one, other), key=lambda span: _merit(span, tree))
            keepers[twin] = keeper
            writers[keeper] |= writers[twin]
            _replace(draft, twin, keeper, tree)


def _candidates(spans: list[Span]) -> set[tuple[Span, Span]]:
    """The pairs that start close together, among all the spans and among those with one id."""
    spans.sort(key=lambda span: (span.start, span.end, span.span_id))
    by_id = defaultdict(list)
    for span in spans:
        if found := id_of(span):
            by_id[found].append(span)
    return {
        (span, other)
        for group in (spans, *by_id.values())
        for number, span in enumerate(group)
        for other in group[number + 1 : number + 1 + 2 * _NEIGHBOURS]
        if overlap(span, other)
    }


def _merit(span: Span, tree: Ancestry) -> tuple[bool, bool, bool, int, str]:
    is_reported = span.call is not None and span.call.is_reported
    return span.is_exact, tree.agent_above[span] is not None, is_reported, span.duration, span.span_id


def _replace(draft: Draft, twin: Span, keeper: Span, tree: Ancestry) -> None:
    _take_over(keeper, twin)
    if keeper.holds(twin) or twin.holds(keeper):  # since an earlier merge
        draft.mark_duplicate(twin, twin.parent)
        return
    if tree.stands_better(twin, keeper):
        draft.move(keeper, twin.parent)
    has_own_parts = keeper.type == "tool" and any(child.type.startswith("tool.") for child in keeper.children)
    for child in list(twin.children) if has_own_parts else ():
        if child.type.startswith("tool."):
            draft.mark_duplicate(child, twin)
    draft.mark_duplicate(twin, keeper)


def _take_over(keeper: Span, twin: Span) -> None:
    keeper.call = combined(keeper.call, twin.call)
    if keeper.type == "tool" and keeper.outcome == "completed" and twin.outcome == "failed":
        keeper.outcome = "failed"


def _drop_inferred_tools(draft: Draft) -> None:
    """An inferred tool covers the whole gap between two requests, and gives way to a real span in that gap."""
    inferred = [span for span in draft.spans if span.type == "tool" and span.inferred]
    if not inferred:
        return
    real = sorted((span for span in draft.spans if span.type == "tool" and not span.inferred), key=lambda s: s.start)
    tree = Ancestry(draft.spans)
    taken = set()
    for guess in inferred:
        for at in range(bisect_left(real, guess.start - SLACK_NS, key=lambda span: span.start), len(real)):
            tool = real[at]
            if tool.start > guess.end:
                break
            ids = id_of(tool), id_of(guess)
            is_same = ids[0] == ids[1] if all(ids) else tool.name == guess.name
            if is_same and tool not in taken and tree.may_be_twins(tool, guess):
                taken.add(tool)
                _replace(draft, guess, tool, tree)
                break


def _drop_emptied_agents(draft: Draft, had_requests: set[Span]) -> None:
    """An agent all of whose work is described elsewhere is a duplicate too."""
    has_work = ancestors_of([span for span in draft.spans if span.type in ("llm_request", "tool")])
    for span in draft.spans:
        if span.type in AGENTS and span in had_requests and span not in has_work:
            draft.mark_duplicate(span, span.parent)

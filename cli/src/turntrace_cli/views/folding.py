"""Chooses the rows of a tree: all of a small turn's, and of a large one's those that explain it."""

import heapq
from collections import defaultdict

from turntrace_analysis import DUPLICATE, Span, Split, Turn, walk

FOLD_FROM_SPANS = 100
_SINGLED_OUT = 16
_FEW = 5

Row = list[Span]  # one span, or several siblings folded together


def rows_beneath(turn: Turn, fold: bool = True) -> dict[Span, list[Row]]:
    """The rows under each span that is shown open."""
    if not fold:
        return {span: [[child] for child in _shown(span)] for span in turn.spans}
    if len(turn.spans) < FOLD_FROM_SPANS:
        return _with_listings_folded(turn)
    chosen = _single_out(turn, turn.split)
    opened = {turn.root, *(span.parent for span in chosen if span.parent)}
    return {span: _group(_shown(span), chosen) for span in opened}


def _shown(parent: Span) -> list[Span]:
    return [child for child in parent.children if child.type != DUPLICATE]


def _with_listings_folded(turn: Turn) -> dict[Span, list[Row]]:
    """An MCP client may list its server's tools on every step. One row, where the first stands, has them all."""
    listings = [span for span in turn.spans[1:] if span.is_tool_listing]
    inside = {span for listing in listings for span in walk(*listing.children)}
    listings = sorted((span for span in listings if span not in inside), key=lambda span: span.start)
    if len(listings) < 2:
        return rows_beneath(turn, fold=False)
    return {
        span: [listings if child is listings[0] else [child] for child in _shown(span) if child not in listings[1:]]
        for span in turn.spans
        if span not in inside and span not in listings
    }


def _single_out(turn: Turn, split: Split) -> set[Span]:
    """The spans that took a real share of the time, those that never finished, and the first that failed."""
    whole = turn.root.duration or 1
    weight: defaultdict[Span, float] = defaultdict(float)
    for start, end, span in split.path:
        weight[span] += (end - start) / whole
    stuck = [span for span in turn.spans if span.outcome in ("running", "lost") or span.swept or span.launched]
    failed = [span for span in turn.spans if span.has_failed]
    marked: set[Span] = set()
    for notable in stuck[-3:] + failed[:2]:
        step: Span | None = notable
        while step is not None and step not in marked:
            marked.add(step)
            weight[step] += 1
            step = step.parent

    chosen: set[Span] = set()
    frontier: list[tuple[float, int, str, Span]] = []
    span = turn.root
    while len(chosen) < _SINGLED_OUT:
        for child in span.children:
            if weight[child] >= 0.02:
                heapq.heappush(frontier, (-weight[child], child.start, child.span_id, child))
        if not frontier:
            break
        span = heapq.heappop(frontier)[3]
        chosen.add(span)
    return chosen


def _group(children: list[Span], chosen: set[Span]) -> list[Row]:
    if len(children) <= _FEW:
        return [[child] for child in children]
    rest = [child for child in children if child not in chosen]
    groups = _alike(rest, by_name=True)
    rows = [[child] for child in children if child in chosen] + groups[:_FEW]
    by_type = _alike([child for group in groups[_FEW:] for child in group], by_name=False)
    rows += by_type[:_FEW]
    if by_type[_FEW:]:
        rows.append([child for group in by_type[_FEW:] for child in group])
    return sorted(rows, key=lambda row: min(span.start for span in row))


def _alike(spans: list[Span], by_name: bool) -> list[Row]:
    groups = defaultdict(list)
    for span in spans:
        groups[span.type, by_name and span.name].append(span)
    return sorted(groups.values(), key=lambda group: -sum(span.duration for span in group))

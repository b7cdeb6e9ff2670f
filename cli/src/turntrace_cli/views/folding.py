"""Chooses the rows of a tree: all of a small turn's, and of a large one's those that explain it."""

import heapq
from collections import defaultdict

from turntrace_analysis import DUPLICATE, Span, Split, Turn

FOLD_FROM_SPANS = 100
_SINGLED_OUT = 16
_FEW = 5

Row = list[Span]  # one span, or several siblings folded together


def rows_beneath(turn: Turn, split: Split, fold: bool = True) -> dict[Span, list[Row]]:
    """The rows under each span that is shown open."""
    if not fold or len(turn.spans) < FOLD_FROM_SPANS:
        return {span: [[child] for child in span.children if child.type != DUPLICATE] for span in turn.spans}
    chosen = _single_out(turn, split)
    opened = {turn.root, *(span.parent for span in chosen if span.parent)}
    return {span: _group(span.children, chosen) for span in opened}


def _single_out(turn: Turn, split: Split) -> set[Span]:
    """The spans that took a real share of the time, those that never finished, and the first that failed."""
    whole = turn.root.duration or 1
    weight: defaultdict[Span, float] = defaultdict(float)
    for start, end, span in split.path:
        weight[span] += (end - start) / whole
    stuck = [span for span in turn.spans if span.outcome in ("running", "lost") or span.swept or span.launched]
    failed = [span for span in turn.spans if span.outcome == "failed"]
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
    children = [child for child in children if child.type != DUPLICATE]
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

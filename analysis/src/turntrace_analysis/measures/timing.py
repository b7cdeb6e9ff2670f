"""Where the time went: every instant of a turn belongs to exactly one span."""

import heapq
import math
from bisect import bisect_right, insort
from collections import defaultdict
from itertools import pairwise
from operator import attrgetter, itemgetter

from turntrace_analysis.spans import CATEGORIES, UNCOUNTED, UNTYPED, Span, walk

GRACE_NS = 1_000_000  # some producers keep only whole milliseconds
_Stretch = tuple[int, int, Span]
_Queue = list[tuple[int, int, str, Span]]
# Which of two children of a tool with the very same times is taken to lie inside the other.
_INNERMOST_FIRST = {"tool.blocked_on_user": 0, "subagent": 2, "tool.execution": 3, "hook": 4, UNTYPED: 5}


class Split:
    """A span's wall-clock time, shared out among itself and the spans beneath it. All times are nanoseconds."""

    def __init__(self, path: list[_Stretch], by_category: dict[str, int]) -> None:
        self.path = path
        """The deciding path: `(start, end, span)` for each stretch in which a span or one beneath it owned the time."""
        self.by_category = by_category
        """Adds up to the duration. The five `CATEGORIES` are always there."""

    def slices(self) -> list[_Stretch]:
        """`(start, end, span)` in order of time and without a gap: the span that owns each instant."""
        slices: list[_Stretch] = []
        enclosing: list[_Stretch] = []
        at = self.path[0][0]

        def own_until(end: int) -> None:
            nonlocal at
            if enclosing and end > at:
                slices.append((at, end, enclosing[-1][2]))
                at = end

        # The sort is stable, and `path` has parents first.
        for stretch in sorted(self.path, key=lambda each: (each[0], -each[1])):
            while enclosing and enclosing[-1][1] <= stretch[0]:
                own_until(enclosing[-1][1])
                enclosing.pop()
            own_until(stretch[0])
            enclosing.append(stretch)
        while enclosing:
            own_until(enclosing[-1][1])
            enclosing.pop()
        return slices

    def by_span(self) -> dict[Span, int]:
        """How long each span owned the time. Those that never did are absent."""
        owned: defaultdict[Span, int] = defaultdict(int)
        for start, end, span in self.slices():
            owned[span] += end - start
        return dict(owned)


def split_time(root: Span, spans: list[Span] | None = None) -> Split:
    """Splits the time of a turn's root, or of any other span. `spans` saves a walk, if they are at hand."""
    moved = _move_latecomers(spans or walk(root))
    schedules: dict[Span, list[_Stretch]] = {}
    totals = dict.fromkeys(CATEGORIES, 0)
    path = [(root.start, root.end, root)]
    for since, until, span in path:
        own = until - since
        if children := moved.get(span, span.children):
            schedule = schedules.get(span)
            if schedule is None:
                schedule = schedules[span] = _schedule(span, children)
            first = bisect_right(schedule, since, key=itemgetter(1)) if since > span.start else 0
            for at in range(first, len(schedule)):
                start, end, child = stretch = schedule[at]
                if start >= until:
                    break
                if start < since or end > until:
                    start, end, _ = stretch = max(start, since), min(end, until), child
                if end > start:
                    path.append(stretch)
                    own -= end - start
        totals[span.category] = totals.get(span.category, 0) + own
    return Split(path, totals)


def _move_latecomers(spans: list[Span]) -> dict[Span, list[Span]]:
    """New children for each ancestor that was still running when a span started after its own parent had ended."""
    root = spans[0]
    late = [span for span in spans if span is not root and span.start >= span.parent.end]  # type: ignore[union-attr]
    hosts: dict[Span, Span | None] = {root: None}
    moved: dict[Span, list[Span]] = {}
    for span in late:
        host = span.parent
        while host is not None and span.start >= host.end:
            host = hosts.get(host, host.parent)
        hosts[span] = host
        if host is not None:
            if host not in moved:
                moved[host] = list(host.children)
            moved[host].append(span)
    for children in moved.values():
        children.sort(key=attrgetter("start"))
    return moved


def _schedule(parent: Span, children: list[Span]) -> list[_Stretch]:
    """Which child is taken when, in order of time. Only children that overlap have to compete."""
    schedule: list[_Stretch] = []
    rivals: list[Span] = []
    busy_until = 0
    for child in children:
        if child.type in UNCOUNTED or child.background or child.end == child.start:
            continue
        if child.start >= busy_until or not schedule:
            if rivals:
                schedule[-1:] = _compete(parent, rivals)
                rivals = []
            schedule.append((child.start, child.end, child))
            busy_until = child.end
        else:
            rivals = rivals or [schedule[-1][2]]
            rivals.append(child)
            busy_until = max(busy_until, child.end)
    if rivals:
        schedule[-1:] = _compete(parent, rivals)
    return schedule


def _compete(parent: Span, rivals: list[Span]) -> list[_Stretch]:
    """Sweeps over children that overlap, keeping those that run in queues with the one that ends last in front."""
    deadline = math.inf if parent.outcome == "cancelled" else parent.end + GRACE_NS  # it was cut off while waiting
    in_tool = parent.type == "tool"
    # Within a tool the types matter too, so there each has a queue of its own.
    awaited: defaultdict[str, _Queue] = defaultdict(list)
    outlasting: defaultdict[str, _Queue] = defaultdict(list)
    waiting = rivals[::-1]
    schedule: list[_Stretch] = []
    for start, end in pairwise(sorted({edge for child in rivals for edge in (child.start, child.end)})):
        while waiting and waiting[-1].start <= start:
            child = waiting.pop()
            queue = (outlasting if child.end > deadline else awaited)[child.type if in_tool else ""]
            insort(queue, (-child.end, child.start, child.span_id, child))
        queues = _still_running(awaited, start) or _still_running(outlasting, start)
        taken = _choose_in_tool(queues) if in_tool else queues[""][0][3]
        if schedule and schedule[-1][2] is taken:
            start = schedule.pop()[0]
        schedule.append((start, end, taken))
    return schedule


def _still_running(queues: dict[str, _Queue], now: int) -> dict[str, _Queue]:
    for queue in queues.values():
        while queue and queue[-1][3].end <= now:
            queue.pop()
    return {type: queue for type, queue in queues.items() if queue}


def _choose_in_tool(queues: dict[str, _Queue]) -> Span:
    if "subagent" in queues:
        queues.pop("tool.execution", None)
    return next(
        outer
        for *_, outer in heapq.merge(*queues.values())
        if not any(
            _lies_inside(entry[3], outer)
            for type, queue in queues.items()
            if type not in (outer.type, UNTYPED)
            for entry in reversed(queue)
        )
    )


def _lies_inside(inner: Span, outer: Span) -> bool:
    if inner.start < outer.start or inner.end > outer.end:
        return False
    if inner.duration < outer.duration:
        return True
    return _INNERMOST_FIRST.get(inner.type, 1) < _INNERMOST_FIRST.get(outer.type, 1)

"""Where the time went: every instant of a turn belongs to exactly one span."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import attrgetter, itemgetter

from turntrace_analysis.measures.schedule import Stretch, schedule_of
from turntrace_analysis.spans import CATEGORIES, Span, walk

_START, _END = itemgetter(0), itemgetter(1)
_NO_TIME = dict.fromkeys(CATEGORIES, 0)


class Split:
    """A span's wall-clock time, shared out among itself and the spans beneath it. All times are nanoseconds."""

    def __init__(self, path: list[Stretch], own: dict[Span, int], by_category: dict[str, int]) -> None:
        self.path = path
        """The deciding path: `(start, end, span)` for each stretch in which a span or one beneath it owned the time."""
        self.own = own
        """How long each span on the path owned the time."""
        self.by_category = by_category
        """Adds up to the duration. The five `CATEGORIES` are always there."""

    def slices(self) -> list[Stretch]:
        """`(start, end, span)` in order of time and without a gap: the span that owns each instant."""
        slices: list[Stretch] = []
        enclosing: list[Stretch] = []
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
        """`own`, without the spans that never had the time."""
        return {span: nanos for span, nanos in self.own.items() if nanos}


def split_time(root: Span, spans: list[Span] | None = None) -> Split:
    """Splits the time of a turn's root, or of any other span. `spans` saves a walk, if they are at hand."""
    spans = spans or walk(root)
    odd = [span for span in spans[1:] if span.start >= span.parent.end or span.retried_at]  # type: ignore[union-attr]
    moved, retried = (_move_latecomers(root, odd), _waits_for_retries(root, odd)) if odd else ({}, {})
    schedules: dict[Span, list[Stretch]] = {}
    own: dict[Span, int] = {}
    totals = _NO_TIME.copy()
    path = [(root.start, root.end, root)]
    for since, until, span in path:
        nanos = until - since
        if span.children:
            schedule = schedules.get(span)
            if schedule is None:
                schedule = schedules[span] = schedule_of(span, moved.get(span, span.children), retried.get(span))
            if schedule and (schedule[0][0] < since or schedule[-1][1] > until):
                schedule = _clipped(schedule, since, until)
            path += schedule
            for start, end, _ in schedule:
                nanos -= end - start
        own[span] = own[span] + nanos if span in own else nanos
        try:
            totals[span.category] += nanos
        except KeyError:  # a custom type
            totals[span.category] = nanos
    return Split(path, own, totals)


def _clipped(schedule: list[Stretch], since: int, until: int) -> list[Stretch]:
    inside = schedule[bisect_right(schedule, since, key=_END) : bisect_left(schedule, until, key=_START)]
    return [(max(start, since), min(end, until), child) for start, end, child in inside if until > since]


def _move_latecomers(root: Span, spans: list[Span]) -> dict[Span, list[Span]]:
    """New children for each ancestor that was still running when a span started after its own parent had ended."""
    late = [span for span in spans if span.parent and span.start >= span.parent.end]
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


def _waits_for_retries(root: Span, spans: list[Span]) -> dict[Span, list[Span]]:
    """For each span, the failed requests beneath it whose next attempt it waited for."""
    waits = defaultdict(list)
    for request in [span for span in spans if span.retried_at]:
        host = request.parent
        while host is not None and host is not root and host.end < (request.retried_at or 0):
            host = host.parent
        if host is not None:
            waits[host].append(request)
    return waits

"""Where the time went: every instant of a turn belongs to exactly one span."""

from bisect import bisect_right
from collections import defaultdict
from operator import attrgetter, itemgetter

from turntrace_analysis.measures.schedule import Stretch, schedule_of
from turntrace_analysis.spans import CATEGORIES, Span, walk

_END = itemgetter(1)


class Split:
    """A span's wall-clock time, shared out among itself and the spans beneath it. All times are nanoseconds."""

    def __init__(self, path: list[Stretch], owned: list[Stretch]) -> None:
        self.path = path
        """The deciding path: `(start, end, span)` for each stretch in which a span or one beneath it owned the time."""
        self.owned = owned
        """`(start, end, span)` for each stretch that was the span's own, in no particular order."""
        self.by_category = totals = dict.fromkeys(CATEGORIES, 0)
        """Adds up to the duration. The five `CATEGORIES` are always there."""
        for start, end, span in owned:
            totals[span.category] = totals.get(span.category, 0) + end - start

    def slices(self) -> list[Stretch]:
        """`owned` in order of time. There is no gap."""
        return sorted(self.owned, key=_END)

    def by_span(self) -> dict[Span, int]:
        """How long each span owned the time. Those that never did are absent."""
        owned: defaultdict[Span, int] = defaultdict(int)
        for start, end, span in self.slices():
            owned[span] += end - start
        return dict(owned)


def split_time(root: Span, spans: list[Span] | None = None) -> Split:
    """Splits the time of a turn's root, or of any other span. `spans` saves a walk, if they are at hand."""
    spans = spans or walk(root)
    moved, retried = _move_latecomers(spans), _waits_for_retries(spans)
    schedules: dict[Span, list[Stretch]] = {}
    path = [(root.start, root.end, root)]
    owned = []
    for since, until, span in path:
        if children := moved.get(span, span.children) if moved else span.children:
            schedule = schedules.get(span)
            if schedule is None:
                schedule = schedules[span] = schedule_of(span, children, retried.get(span))
            first = bisect_right(schedule, since, key=_END) if since > span.start else 0
            for at in range(first, len(schedule)):
                start, end, child = stretch = schedule[at]
                if start >= until:
                    break
                if start < since or end > until:
                    start, end, _ = stretch = max(start, since), min(end, until), child
                if end > start:
                    if start > since:
                        owned.append((since, start, span))
                    path.append(stretch)
                    since = end
        if until > since:
            owned.append((since, until, span))
    return Split(path, owned)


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


def _waits_for_retries(spans: list[Span]) -> dict[Span, list[Span]]:
    """For each span, the failed requests beneath it whose next attempt it waited for."""
    waits = defaultdict(list)
    root = spans[0]
    for request in [span for span in spans if span.retried_at and span is not root]:
        host = request.parent
        while host is not None and host is not root and host.end < (request.retried_at or 0):
            host = host.parent
        if host is not None:
            waits[host].append(request)
    return waits

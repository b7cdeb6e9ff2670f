"""Plays a turn again with a change, to see how long it would have taken.

A trace does not say what waited for what, so that is read from the times. A span waits for its parent's start and for
the siblings that had ended when it began. A parent waits for the children that ended within it. Each start and end
keeps its distance from the last thing that it waited for. So a saving stops where another branch becomes the slowest.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import attrgetter

import msgspec

from turntrace_analysis.measures.schedule import GRACE_NS
from turntrace_analysis.spans import UNCOUNTED, UNTYPED, Span

_WAIT = "tool.blocked_on_user"
_STEPS_OF_A_TOOL = frozenset({"tool.execution", _WAIT})
_Visit = tuple[Span, Span | None, int, int, bool]  # a span, its parent, its start and end, and whether it is left


class _Event(msgspec.Struct, gc=False):
    """The start or the end of a span."""

    time: int
    span: Span
    parent: Span | None
    is_end: bool
    ends_work: bool = False
    """Whether it ends a span that took time and has nothing beneath it."""
    since: int = 0
    """When the last thing that it waited for happened."""
    queued_behind: Span | None = None
    """The step of another tool that ended while this one's tool stood idle."""
    asked_by: Span | None = None
    """For a tool, the request that was still streaming when it began."""


class Replay:
    def __init__(self, root: Span) -> None:
        self._root = root
        self._events = sorted(_events_of(root), key=_in_order)
        _find_what_was_awaited(self._events)

    def duration(self, skip: Mapping[Span, int], together: Sequence[Sequence[Span]] = ()) -> int:
        """The root's duration in nanoseconds. The arguments are those of a `Change`."""
        previous = {later: earlier for batch in together for earlier, later in pairwise(batch)}
        batch_of = {span: batch[0] for batch in together for span in batch}
        began: dict[Span | None, int] = {}
        ready: dict[Span | None, int] = {None: 0}  # when all that has happened in a span would have been over
        skipped: dict[Span | None, int] = {None: 0}  # until when a span and all beneath it take no time
        not_waiting: dict[Span | None, int] = {}  # until when a span's own time is only the wait after a skipped child
        person_is_free: dict[Span, int] = {}  # for each batch, as one person answers one question at a time

        for event in self._events:
            span, parent = event.span, event.parent
            owner = span if event.is_end else parent
            since = max(event.since, skipped[event.asked_by or owner], not_waiting.get(owner, 0))
            gap = max(0, event.time - since)
            now = ready[owner]
            if event.asked_by:
                now = max(now, began[event.asked_by])
            elif event.queued_behind and owner not in batch_of:
                now = max(now, ready[event.queued_behind])
            now += gap

            if event.is_end:
                ready[span] = now
                ready[parent] = max(ready[parent], now)
                if (until := max(skip.get(span, 0), not_waiting.get(span, 0))) > span.end:
                    not_waiting[parent] = until
                if span.type == _WAIT and parent in batch_of:
                    person_is_free[batch_of[parent]] = now
                continue
            if span in previous and previous[span] in began:
                now = min(now, began[previous[span]] + gap)
            if span.type == _WAIT and parent in batch_of:
                now = max(now, person_is_free.get(batch_of[parent], 0))
            began[span] = ready[span] = now
            is_wrapped = parent is not None and parent.type == "hook" and span.type in _STEPS_OF_A_TOOL
            skipped[span] = max(skip.get(span, 0), 0 if is_wrapped else skipped[parent])
        return ready[self._root]


def _in_order(event: _Event) -> tuple[int, bool]:
    """Of one instant's events, the ends of work come first, as any of the others may have waited for them."""
    return event.time, not event.ends_work


def _events_of(root: Span) -> Iterator[_Event]:
    """Depth first, so that at the same instant a parent starts before its children and ends after them."""
    wrapped: dict[Span, list[Span]] = {}
    pending: list[_Visit] = [(root, None, root.start, root.end, False)]
    while pending:
        span, parent, start, end, is_end = pending.pop()
        if is_end:
            yield _Event(end, span, parent, True)
            continue
        yield _Event(start, span, parent, False)
        if span.children or span in wrapped:
            pending.append((span, parent, start, end, True))
            pending += reversed(_awaited_children(span, start, end, wrapped))
        else:
            yield _Event(end, span, parent, True, ends_work=end > start)


def _awaited_children(span: Span, start: int, end: int, wrapped: dict[Span, list[Span]]) -> list[_Visit]:
    """Each with its times, cut to fit. A step of a tool that lies inside another is moved beneath it, in `wrapped`."""
    children = span.children
    if span in wrapped:
        children = sorted([*children, *wrapped[span]], key=attrgetter("start"))
    if span.type == "tool":
        children = sorted(children, key=lambda child: (child.start, -child.end))
    found: list[_Visit] = []
    last: Span | None = None
    for child in children:
        outlasts = child.end > span.end + GRACE_NS and span.outcome != "cancelled"
        if outlasts or child.background or child.incidental or child.type in UNCOUNTED:
            continue
        its_start = child.start
        if last is not None and its_start < last.end:
            if span.type == "tool" and child.end <= last.end and child.type not in (last.type, UNTYPED):
                wrapped.setdefault(last, []).append(child)
                continue
            if last.end - its_start <= GRACE_NS < its_start - last.start and child.end > last.end:
                its_start = last.end  # they overlap only because times were rounded
        its_start = min(max(its_start, start), end)
        found.append((child, span, its_start, min(max(child.end, its_start), end), False))
        last = child
    return found


def _find_what_was_awaited(events: list[_Event]) -> None:
    latest: dict[Span | None, int] = {None: events[0].time}  # a span's start, or the last end among its children
    parents: dict[Span | None, Span | None] = {}
    last_step: dict[Span | None, _Event] = {}  # the last end among a span's tools and their steps
    streaming: dict[Span | None, _Event] = {}
    for event in events:
        span, parent = event.span, event.parent
        owner = span if event.is_end else parent
        event.since = latest[owner]
        if owner is not None and owner.type == "tool" and owner.children:
            step = last_step.get(parents[owner])
            if step and step.time > event.since:
                event.since, event.queued_behind = step.time, step.span
        if event.is_end:
            latest[parent] = event.time
            if span.type == "tool":
                last_step[parent] = event
            elif span.type == "llm_request":
                streaming.pop(parent, None)
            if parent is not None and parent.type == "tool":
                last_step[parents[parent]] = event
            continue
        latest[span], parents[span] = event.time, parent
        if span.type == "llm_request":
            streaming[parent] = event
        elif span.type == "tool" and (request := streaming.get(parent)) and request.time >= event.since:
            event.since, event.asked_by = request.time, request.span

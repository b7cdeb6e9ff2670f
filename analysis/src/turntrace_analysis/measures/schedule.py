"""Which of a span's children has the time at each instant."""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

import msgspec

from turntrace_analysis.spans import AGENTS, UNCOUNTED, UNTYPED, Span

GRACE_NS = 1_000_000  # some producers keep only whole milliseconds
Stretch = tuple[int, int, Span]
# Which of two children of a tool with the very same times is taken to lie inside the other.
_INNERMOST_FIRST = {"tool.blocked_on_user": 0, "subagent": 2, "tool.execution": 3, "hook": 4, UNTYPED: 5}
_STEPS_OF_A_TOOL = frozenset({"tool.execution", "tool.blocked_on_user", "subagent"})
_START, _END = attrgetter("start"), attrgetter("end")
_COMPARED = 8  # of a tool's running children of one type, how many of the latest are looked into


# How good a child's claim to some time is, best first. One that ends after its parent was not waited for.
_AWAITED, _OUTLASTING, _PAUSED, _QUEUED, _BEFORE_RETRY, _INCIDENTAL = range(6)


class _Claim(msgspec.Struct, order=True, gc=False):
    """A child's claim to some time. The smallest wins."""

    rank: int
    minus_child_end: int
    child_start: int
    span_id: str
    start: int
    end: int
    child: Span


def schedule_of(parent: Span, children: list[Span], retried: list[Span] | None = None) -> list[Stretch]:
    """In order of time. `retried` are failed requests, which also claim the wait until their next attempt."""
    schedule = []
    busy_until = children[0].start
    overlapping = []
    for child in children:
        start, end = child.start, child.end
        if end > start and child.type not in UNCOUNTED and not child.background:
            schedule.append((start, end, child))
            if start < busy_until:
                overlapping.append(child)
            if end > busy_until:
                busy_until = end
    if not overlapping and not retried:
        return schedule
    # The children that ran alone, before the first overlap or after the last, simply keep their time.
    since = -math.inf if retried else min(map(_START, overlapping))
    until = math.inf if retried else max(map(_END, overlapping))
    rivals = [child for start, end, child in schedule if end > since and start < until]
    claims = list(_claims(parent, rivals, [child for _, _, child in schedule if child.type == "tool"]))
    claims += (_claim(_BEFORE_RETRY, failed, failed.end, failed.retried_at or 0) for failed in retried or ())
    return [
        *[stretch for stretch in schedule if stretch[1] <= since],
        *_compete([claim for claim in claims if claim.end > claim.start], in_tool=parent.type == "tool"),
        *[stretch for stretch in schedule if stretch[0] >= until],
    ]


def _claim(rank: int, child: Span, start: int, end: int) -> _Claim:
    return _Claim(rank, -child.end, child.start, child.span_id, start, end, child)


def _claims(parent: Span, children: list[Span], tools: list[Span]) -> Iterator[_Claim]:
    deadline = math.inf if parent.outcome == "cancelled" else parent.end + GRACE_NS  # it was cut off while waiting
    executions = sorted(step.start for tool in tools for step in tool.children if step.type == "tool.execution")
    for child in children:
        rank = _OUTLASTING if child.end > deadline else _AWAITED
        if child.incidental:
            rank = _INCIDENTAL
        yielding = []
        if child.type == "tool":
            yielding += [(start, end, _QUEUED) for start, end in _idle_in_queue(child, executions)]
        if parent.type in AGENTS and _was_paused(parent) and _was_paused(child):
            yielding += [(start, end, _PAUSED) for start, end in _waits_in(child)]
        since = child.start
        for start, end, lower in sorted(yielding):
            yield _claim(rank, child, since, start)
            yield _claim(lower, child, max(since, start), end)
            since = max(since, end)
        yield _claim(rank, child, since, child.end)


def _was_paused(span: Span) -> bool:
    return span.outcome == "paused" or bool(span.continuations)


def _waits_in(paused: Span) -> list[tuple[int, int]]:
    """When it waited for a person, who can answer only once the rest of the run has stopped too."""
    waits, inside = [], [paused]
    for span in inside:
        if span.type == "tool.blocked_on_user":
            waits.append((span.start, min(span.end, paused.end)))
        inside += filter(_was_paused, span.children)
    if not waits and paused.continuations:  # it was only kept open over the pause
        return [(paused.record.end_time_unix_nano or paused.end, paused.end)]
    return waits


def _idle_in_queue(tool: Span, executions: list[int]) -> Iterator[tuple[int, int]]:
    """When nothing ran in a tool: before its last step, and after it if other tools then had their turn."""
    steps = [child for child in tool.children if child.type in _STEPS_OF_A_TOOL]
    if not steps:
        return
    last_step = min(steps[-1].start, tool.end)
    since = tool.start
    for child in tool.children:
        if child.type not in UNCOUNTED and not child.background:
            if since < child.start and since < last_step:
                yield since, min(child.start, last_step)
            since = max(since, child.end)
    following = bisect_left(executions, max(since, last_step + 1))
    if following < len(executions) and executions[following] < tool.end:
        yield executions[following], tool.end


def _compete(claims: list[_Claim], in_tool: bool) -> list[Stretch]:
    """Sweeps over the claims, keeping those that hold in a heap."""
    waiting = sorted(claims, key=_START, reverse=True)
    holding: list[_Claim] = []
    latest: defaultdict[int, defaultdict[str, list[_Claim]]] = defaultdict(lambda: defaultdict(list))
    schedule: list[Stretch] = []
    for start, end in pairwise(sorted({edge for claim in claims for edge in (claim.start, claim.end)})):
        while waiting and waiting[-1].start <= start:
            claim = waiting.pop()
            heapq.heappush(holding, claim)
            if in_tool:
                latest[claim.rank][claim.child.type].append(claim)
        while holding and holding[0].end <= start:
            heapq.heappop(holding)
        if not holding:
            continue
        taken = _choose_in_tool(holding[0], latest[holding[0].rank], start) if in_tool else holding[0].child
        if schedule and schedule[-1][2] is taken and schedule[-1][1] == start:
            start = schedule.pop()[0]
        schedule.append((start, end, taken))
    return schedule


def _choose_in_tool(best: _Claim, latest: dict[str, list[_Claim]], now: int) -> Span:
    """A subagent goes before an execution, and a child before a sibling of another type that it lies inside."""
    running = [best]
    for claims in latest.values():
        running += (claim for claim in _last_that_hold(claims, now) if claim is not best)
    rivals = [claim.child for claim in sorted(running)]
    if any(span.type == "subagent" for span in rivals):
        rivals = [span for span in rivals if span.type != "tool.execution"]
    return next(outer for outer in rivals if not any(_lies_inside(inner, outer) for inner in rivals))


def _last_that_hold(claims: list[_Claim], now: int) -> list[_Claim]:
    """Drops the claims that have run out, as it comes to them."""
    found: list[_Claim] = []
    while claims and len(found) < _COMPARED:
        if (claim := claims.pop()).end > now:
            found.append(claim)
    claims += reversed(found)
    return found


def _lies_inside(inner: Span, outer: Span) -> bool:
    if inner.type in (outer.type, UNTYPED) or inner.start < outer.start or inner.end > outer.end:
        return False
    if inner.duration < outer.duration:
        return True
    return _INNERMOST_FIRST.get(inner.type, 1) < _INNERMOST_FIRST.get(outer.type, 1)

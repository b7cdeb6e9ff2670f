"""Turns in the Trace Event Format: a process for each turn, and a track for each subagent that runs beside another.

Slices on one track must nest, so a span that overlaps its sibling moves to another track with all that is beneath it.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from turntrace_analysis import SCOPES, Span, Turn, split_time, with_launched, words
from turntrace_analysis.measures.schedule import GRACE_NS

from turntrace_cli.views.terminal import safe

_Event = dict[str, Any]
_Slice = tuple[int, int, Span]


@dataclass
class _Stack:
    """Slices that nest within the first, parents before children."""

    agent: str
    is_aside: bool
    slices: list[_Slice] = field(default_factory=list)


def as_perfetto(turns: list[Turn]) -> bytes:
    origin = min((span.start for turn in turns for span in turn.spans), default=0)
    invokers = dict.fromkeys(turn.invoker for turn in turns if turn.invoker)
    flows = {invoker: hex(number) for number, invoker in enumerate(invokers, 1)}
    events: list[_Event] = []
    left = set(turns)
    for turn in sorted(turns, key=lambda turn: turn.invoking_turn in left):
        if turn in left:
            family = [each for each in with_launched([turn]) if each in left]
            left.difference_update(family)
            events += _process(turn, family, len(events) + 1, origin, flows)
    return msgspec.json.encode({"traceEvents": events, "displayTimeUnit": "ms"}) + b"\n"


def _process(turn: Turn, family: list[Turn], pid: int, origin: int, flows: dict[Span, str]) -> Iterator[_Event]:
    def named(tid: int, what: str, name: str) -> _Event:
        return {"ph": "M", "pid": pid, "tid": tid, "name": what, "args": {"name": name}}

    def sliced(tid: int, start: int, end: int, name: str, category: str) -> _Event:
        # Whole microseconds: rounded fractions could push a child out of its parent.
        since, until = (start - origin) // 1000, (end - origin) // 1000
        return {"ph": "X", "pid": pid, "tid": tid, "ts": since, "dur": until - since, "name": name, "cat": category}

    yield named(pid, "process_name", f"{words.moment(turn.root.start)} {_label(turn.root)} {safe(turn.trace_id[:8])}")
    yield named(pid, "thread_name", "where the time went")
    for start, end, span in split_time(turn.root, turn.spans).slices():
        yield sliced(pid, start, end, safe(span.category), "time") | {"args": {"span": _label(span)}}

    roots = {each.root: each for each in family}
    for tid, (name, slices) in enumerate(_tracks([stack for root in roots for stack in _stacks(root)]), pid + 1):
        yield named(tid, "thread_name", name)
        for start, end, span in slices:
            event = sliced(tid, start, end, _label(span), safe(span.category))
            event["args"] = span.attributes | {"span_id": span.span_id, "outcome": span.outcome}
            if error := span.error:
                event["args"]["error"] = error
            if span in roots:
                event["args"]["trace_id"] = roots[span].trace_id
            if span in roots and (invoker := roots[span].invoker):
                event |= {"bind_id": flows[invoker], "flow_in": True}
            elif span in flows:
                event |= {"bind_id": flows[span], "flow_out": True}
            yield event


def _label(span: Span) -> str:
    return safe(f"{span.type} {span.name}".rstrip())


def _stacks(root: Span) -> list[_Stack]:
    stacks = [_Stack(_label(root), False)]
    pending = [((root.start, root.end, root), stacks[0])]
    for (free_from, until, span), stack in pending:
        stack.slices.append((free_from, until, span))
        for child in span.children:
            start, end = child.start, child.end
            if start % GRACE_NS == 0:  # a producer that keeps whole milliseconds makes neighbours overlap a little
                start = free_from if 0 < free_from - start <= GRACE_NS else start
                end = until if 0 < end - until <= GRACE_NS else end
                end = max(start, end)
            agent = _label(child) if child.type in SCOPES else None
            if not agent and free_from <= start and end <= until:
                pending.append(((start, end, child), stack))
                free_from = end
            else:
                stacks.append(_Stack(agent or stack.agent, is_aside=not agent))
                pending.append(((child.start, child.end, child), stacks[-1]))
    return stacks


def _tracks(stacks: list[_Stack]) -> list[tuple[str, list[_Slice]]]:
    """Stacks of one name share a track when they do not overlap."""
    tracks: defaultdict[str, list[list[_Slice]]] = defaultdict(list)
    free_from: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for stack in sorted(stacks, key=lambda stack: stack.slices[0][0]):
        name = stack.agent + ", in parallel" * stack.is_aside
        start, end, _ = stack.slices[0]
        if free_from[name] and free_from[name][0][0] <= start:
            number = heapq.heappop(free_from[name])[1]
        else:
            number = len(tracks[name])
            tracks[name].append([])
        tracks[name][number] += stack.slices
        heapq.heappush(free_from[name], (end, number))
    return [
        (f"{name} ({number})" if len(alike) > 1 else name, sorted(slices, key=lambda each: (each[0], -each[1])))
        for name, alike in tracks.items()
        for number, slices in enumerate(alike, 1)
    ]

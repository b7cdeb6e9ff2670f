"""Finds traces that describe the same model call, as when one of two libraries passes on no context.

Such traces are read together, so that the call can be counted once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from turntrace_export.otlp import Record

from turntrace_analysis.tree.groups import Joint
from turntrace_analysis.tree.interpret import interpret

_NEIGHBOURS = 16  # how many calls with the same counts, on either side by start, are looked at


class Sighting(NamedTuple):
    """A model call, as one library saw it."""

    start: int
    end: int
    scope: str
    trace_id: str
    counts: tuple[int | None, int | None]


def sightings_in(records: Sequence[Record]) -> list[Sighting]:
    return [
        Sighting(span.start, span.end, _scope(span.record), span.trace_id, (call.input_tokens, call.output_tokens))
        for span in interpret(records).spans
        if (call := span.call) and call.input_tokens and call.model
    ]


def _scope(record: Record) -> str:
    return (record.scope and record.scope.name) or ""


def twin_traces(sightings: Iterable[Sighting]) -> Iterator[Joint]:
    by_counts = defaultdict(list)
    for sighting in sightings:
        by_counts[sighting.counts].append(sighting)
    for alike in by_counts.values():
        alike.sort()
        for number, one in enumerate(alike):
            near = alike[max(0, number - _NEIGHBOURS) : number + _NEIGHBOURS]
            twins = [other for other in near if other.scope != one.scope and _overlap(one, other)]
            if twins and all(other.trace_id != one.trace_id for other in twins):
                closest = min(twins, key=partial(_distance, one))
                yield one.trace_id, closest.trace_id


def _overlap(one: Sighting, other: Sighting) -> bool:
    return one.start < other.end and other.start < one.end


def _distance(one: Sighting, other: Sighting) -> int:
    return abs(one.start - other.start) + abs(one.end - other.end)

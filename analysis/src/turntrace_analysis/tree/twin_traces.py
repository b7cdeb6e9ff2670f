"""Finds traces that describe the same call, as when one of two libraries passes on no context.

Such traces are read together, so that the call can be counted once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from turntrace_export.otlp import Record

from turntrace_analysis.tree.groups import Joint
from turntrace_analysis.tree.interpret import interpret

_NEIGHBOURS = 16  # how many calls with the same mark, on either side by start, are looked at


class Sighting(NamedTuple):
    """A model call or a tool call, as one library saw it."""

    start: int
    end: int
    scope: str
    trace_id: str
    mark: str
    """What its twin has too: a model call's token counts or its response's id, or a tool's name."""
    seeks_twin: bool
    """Of tools, only an MCP server's is expected in a trace of its own."""


def sightings_in(records: Sequence[Record]) -> list[Sighting]:
    found: list[Sighting] = []
    for span in interpret(records).spans:
        marks, seeks_twin = [], True
        if span.type == "tool":
            marks.append(span.name.rpartition(" ")[2].rpartition("__")[2])
            seeks_twin = span.is_mcp and not span.parent_id
        elif span.call:
            if span.call.input_tokens and (span.call.model or span.type == "llm_request"):
                marks.append(f"{span.call.input_tokens} {span.call.output_tokens}")
            if response_id := span.fact("response_id"):
                marks.append(str(response_id))
        found += (
            Sighting(span.start, span.end, _scope(span.record), span.trace_id, mark, seeks_twin) for mark in marks
        )
    return found


def _scope(record: Record) -> str:
    return (record.scope and record.scope.name) or ""


def twin_traces(sightings: Iterable[Sighting]) -> Iterator[Joint]:
    by_mark = defaultdict(list)
    for sighting in sightings:
        by_mark[sighting.mark].append(sighting)
    for alike in by_mark.values():
        alike.sort()
        for number, one in enumerate(alike):
            if not one.seeks_twin:
                continue
            near = alike[max(0, number - _NEIGHBOURS) : number + _NEIGHBOURS]
            twins = [other for other in near if other.scope != one.scope and _overlap(one, other)]
            if twins and all(other.trace_id != one.trace_id for other in twins):
                closest = min(twins, key=partial(_distance, one))
                yield one.trace_id, closest.trace_id


def _overlap(one: Sighting, other: Sighting) -> bool:
    return one.start < other.end and other.start < one.end


def _distance(one: Sighting, other: Sighting) -> int:
    return abs(one.start - other.start) + abs(one.end - other.end)

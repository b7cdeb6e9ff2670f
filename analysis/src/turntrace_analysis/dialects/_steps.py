"""What the coding agents' dialects have in common: finding a turn's steps among a program's own spans."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

import msgspec
from turntrace_export.otlp import plain, wrapped

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import SCOPES, UNTYPED, Span, ancestors_of

EXIT_CODE = "turntrace.fact.exit_code"
NOTICEABLE_NS = 100_000_000


def count(value: Any) -> int | None:
    """A whole number that is not negative, also if it was sent as text."""
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return int(number) if 0 <= number < 1e15 else None


def nanoseconds(milliseconds: Any) -> int:
    return (count(milliseconds) or 0) * 1_000_000


def json_object(text: Any) -> dict[str, Any]:
    """The object that a text holds as JSON. Anything else, such as a withheld text, gives an empty one."""
    try:
        found = msgspec.json.decode(text) if isinstance(text, str) else None
    except ValueError, RecursionError:
        return {}
    return found if isinstance(found, dict) else {}


def events(spans: Iterable[Span], name: str) -> list[tuple[int, dict[str, Any]]]:
    """The time and the attributes of each event with this name or this `event.name`, in order of time."""
    found = []
    for span in spans:
        for event in span.record.events or ():
            attributes = plain(event.attributes)
            if name in (event.name, attributes.get("event.name")):
                found.append((event.time_unix_nano, attributes))
    return sorted(found, key=lambda each: each[0])


def own_spans(draft: Draft, dialect: Dialect) -> list[Span]:
    """A trace can also hold the spans of the program that ran the agent, or of a tool's server."""
    return [span for span in draft.spans if span.dialect is dialect]


def beneath(owners: Mapping[Span, Span | None]) -> defaultdict[Span | None, list[Span]]:
    """Turns the answer of `nearest_above` round: for each owner, its spans in order of start."""
    found = defaultdict(list)
    for span in sorted(owners, key=lambda each: each.start):
        found[owners[span]].append(span)
    return found


def annotate(span: Span, attributes: Mapping[str, Any]) -> None:
    """Gives a span more attributes. The record that was read is left as it is."""
    added = wrapped({key: value for key, value in attributes.items() if value is not None})
    span.record = msgspec.structs.replace(span.record, attributes=[*(span.record.attributes or ()), *added])


def fail(span: Span, reason: Mapping[str, Any]) -> None:
    span.outcome = "failed"
    annotate(span, reason)


def add_execution(draft: Draft, tool: Span, start: int, end: int, exit_code: Any = None) -> Span:
    """Adds the part of a tool call in which it ran. A command that exits with an error has failed, in every agent."""
    execution = draft.add("tool.execution", tool.name, start, end, parent=tool, like=tool, outcome=tool.outcome)
    if count(exit_code):
        fail(execution, {"process.exit.code": count(exit_code)})
    return execution


def keep_steps(draft: Draft, dialect: Dialect) -> None:
    """For a program that traces its every function: leaves the turns and their steps, each under the nearest other.

    Another span stays only if it explains a noticeable gap between steps. Steps whose turn never arrived get one.
    """
    spans = draft.spans
    steps = [span for span in spans if span.type != UNTYPED or span.dialect is not dialect]
    is_step, holds_step = set(steps), ancestors_of(steps)
    owners: dict[Span, Span | None] = {}
    for span in spans:
        owners[span] = span.parent if span.parent is None or span.parent in is_step else owners[span.parent]
    steps_of = beneath({step: owners[step] for step in steps})
    busy_until = {owner: list(accumulate((step.end for step in each), max)) for owner, each in steps_of.items()}

    def explains_gap(span: Span) -> bool:
        owner = owners[span]
        if span.duration < NOTICEABLE_NS or span in holds_step or span.parent not in holds_step:
            return False
        if owner is None or owner.type not in SCOPES or span.end > owner.end:
            return False
        middle = span.start + span.duration // 2
        begun = bisect_right(steps_of[owner], middle, key=lambda step: step.start)
        if begun == 0:
            return True
        last = steps_of[owner][begun - 1]
        awaits_retry = last.type == "llm_request" and last.outcome == "failed"
        return busy_until[owner][begun - 1] < middle and not awaits_retry

    kept = is_step | {span for span in spans if explains_gap(span)}
    for span in spans:
        if span in kept and span.parent is not owners[span]:
            draft.move(span, owners[span])
    for span in reversed(spans):
        if span not in kept:
            draft.remove(span)

    if orphans := [step for step in steps_of[None] if step.dialect is dialect and step.type != "interaction"]:
        end = max(step.end for step in orphans)
        turn = draft.add("interaction", dialect.name, orphans[0].start, end, like=orphans[0], outcome="lost")
        for step in orphans:
            draft.move(step, turn)

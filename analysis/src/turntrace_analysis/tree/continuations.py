"""Work that was swept or paused and then went on is written as several spans. This makes one of them."""

from collections import defaultdict
from operator import attrgetter

import msgspec

from turntrace_analysis.facts import TOTALS
from turntrace_analysis.spans import Call, Span


def merge_continuations(spans: list[Span], by_id: dict[str, Span]) -> list[Span]:
    """Folds each continuation into its first part, and makes its id stand for that part."""
    continuations = defaultdict(list)
    for span in spans:
        if span.resumes and span.resumes in by_id:
            continuations[span.resumes].append(span)
    resumed = []
    for first in spans:
        if first.resumes and first.resumes in by_id:
            continue
        parts = continuations.pop(first.span_id, [])
        for part in parts:
            parts += continuations.pop(part.span_id, ())
        parts.sort(key=attrgetter("end"))
        if parts and first.outcome == "paused":
            resumed.append(first)
        for part in parts:
            by_id[part.span_id] = first
            first.end, first.outcome, first.swept = max(first.end, part.end), part.outcome, part.swept
            first.name = first.name or part.name
            first.call = _add_up(first.call, part.call)
        first.continuations = tuple(part.record for part in parts)
    for span in resumed:
        _keep_ancestors_open(span, by_id)
    return [span for span in spans if by_id[span.span_id] is span]


def _keep_ancestors_open(span: Span, by_id: dict[str, Span]) -> None:
    """The app's own turn ends when a run inside it pauses, but the person is still being waited for."""
    while span.type != "interaction" and span.fact("invocation_kind") in (None, "foreground"):
        parent = by_id.get(span.parent_id)
        if parent is None or parent.end >= span.end:
            return
        parent.end, span = span.end, parent


def _add_up(first: Call | None, more: Call | None) -> Call | None:
    """A continuation holds only the usage that was added since the part before it."""
    if first is None or more is None:
        return first or more
    total = msgspec.structs.replace(first, model=more.model or first.model, provider=more.provider or first.provider)
    for field in (*TOTALS, "cost_usd"):
        if (added := getattr(more, field)) is not None:
            setattr(total, field, (getattr(first, field) or 0) + added)
    total.billing = {**(first.billing or {}), **(more.billing or {})}
    return total

"""What the page is given. All arithmetic is done here; the page only draws. Times are ms from the turn's start."""

from collections import Counter
from typing import Any

import msgspec
from turntrace_analysis import (
    SCOPES,
    Span,
    Split,
    Turn,
    Usage,
    milliseconds,
    split_time,
    words,
)
from turntrace_export.otlp import Resource, plain

from turntrace_cli.views.terminal import safe
from turntrace_cli.views.waterfall import invocation_kind

MAX_VALUE_CHARS = 100_000
_MAX_SPLIT_DEPTH = 50  # each agent's own split walks all that is beneath it


def page_data(turns: list[Turn], title: str) -> dict[str, Any]:
    page = _Page(turns)
    described = [page.turn(turn) for turn in turns]
    return {
        "title": safe(title),
        "time": _times(page.time),
        "usage": _usage(page.usage),
        "turns": described,
        "pairs": list(page.pairs),
        "resources": list(page.resources),
    }


def _text(value: object) -> str:
    text = str(value) if type(value) in (str, int, float) else msgspec.json.encode(value).decode()
    if len(text) > MAX_VALUE_CHARS:
        return f"{text[:MAX_VALUE_CHARS]}… ({len(text) - MAX_VALUE_CHARS:,} more characters)"
    return text


class _Page:
    """Attributes repeat from span to span, so each is written once, in `pairs`, and named by its place there."""

    def __init__(self, turns: list[Turn]) -> None:
        self.numbers = {turn: number for number, turn in enumerate(turns)}
        self.pairs: dict[tuple[str, str], int] = {}
        self.resources: dict[tuple[int, ...], int] = {}
        self.time: dict[str, int] = {}
        self.usage = Usage()
        self._resource_numbers: dict[int, int] = {}

    def turn(self, turn: Turn) -> dict[str, Any]:
        root = turn.root
        split, usage = turn.split, turn.usage_by_span
        own, on_path = split.by_span(), _deciding(turn, split)
        total = usage.get(root) or Usage()
        self.usage.add(total)
        if not turn.invoker_ids:  # nobody waited for a linked subagent
            for category, nanos in split.by_category.items():
                self.time[category] = self.time.get(category, 0) + nanos

        rows: list[dict[str, Any]] = []
        places: dict[Span, int] = {}
        pending: list[tuple[Span | Turn, int, int]] = [(root, -1, 0)]
        while pending:
            span, parent, depth = pending.pop()
            if isinstance(span, Turn):
                rows.append(_row(span.root, root, parent) | {"id": "", "link": self.numbers[span]})
                continue
            places[span] = place = len(rows)
            row = _row(span, root, parent) | self._details(span, root, usage.get(span), depth)
            if span in own:
                row["own"] = milliseconds(own[span])
            if span in on_path:
                row["decides"] = True
            rows.append(row)
            below: list[Span | Turn] = [*span.children, *(each for each in span.launched if each in self.numbers)]
            pending += ((each, place, depth + 1) for each in reversed(below))

        return {
            "trace": safe(turn.trace_id),
            "session": safe(turn.session_id or ""),
            "started": root.start // 10**6,
            "headline": safe(turn.summary),
            "time": _times(split.by_category),
            "tokens": words.tokens(total) if total.calls else "",
            "cost": words.cost(total) if total.calls else "",
            "usage": _usage(total),
            "spans": len(turn.spans),
            "kind": invocation_kind(root) if turn.invoker_ids else "",
            "invokerTrace": safe(turn.invoker_ids[0]) if turn.invoker_ids else "",
            "rows": rows,
            # They follow one another without a gap, so each is its end and its owner.
            "slices": [(milliseconds(end - root.start), places[span]) for _, end, span in split.slices()],
        }

    def _details(self, span: Span, root: Span, usage: Usage | None, depth: int) -> dict[str, Any]:
        attributes = span.attributes
        is_agent = span is not root and span.type in SCOPES
        notes = [
            span.type == "tool.blocked_on_user" and attributes.get("decision"),
            span.type == "hook" and attributes.get("blocking") is True and "blocked the call",
            span.swept and "swept as abandoned",
            (span.call or is_agent) and usage and usage.has_tokens and words.tokens(usage),
            is_agent and usage and usage.has_cost and words.cost(usage),
        ]
        details = {
            "spanName": safe(span.record.name),
            "note": " · ".join(safe(str(note)) for note in notes if note),
            "error": _text(span.error),
            "usage": usage and _usage(usage),
            "time": is_agent and depth < _MAX_SPLIT_DEPTH and _times(split_time(span).by_category),
            "events": [
                (safe(event.name), milliseconds(event.time_unix_nano - root.start), self._of(plain(event.attributes)))
                for part in (span.record, *span.continuations)
                for event in part.events or ()
            ],
        }
        kept = {key: value for key, value in details.items() if value}
        return kept | {"attributes": self._of(attributes), "resource": self._resource(span.record.resource)}

    def _of(self, attributes: dict[str, Any]) -> list[int]:
        pairs = self.pairs
        return [pairs.setdefault((key, _text(value)), len(pairs)) for key, value in attributes.items()]

    def _resource(self, resource: Resource | None) -> int:
        if id(resource) not in self._resource_numbers:
            pairs = tuple(self._of(plain(resource.attributes if resource else None)))
            self._resource_numbers[id(resource)] = self.resources.setdefault(pairs, len(self.resources))
        return self._resource_numbers[id(resource)]


def _deciding(turn: Turn, split: Split) -> set[Span]:
    """The spans on the path, less those that only began an instant before a slower sibling, and all beneath them."""
    held: Counter[Span] = Counter()
    for start, end, span in split.path:
        held[span] += end - start
    overtaken: set[Span] = set()
    for span in turn.spans:
        if span.parent in overtaken or 0 < held[span] < min(span.duration / 20, turn.root.duration / 100):
            overtaken.add(span)
    return held.keys() - overtaken


def _row(span: Span, root: Span, parent: int) -> dict[str, Any]:
    return {
        "id": safe(span.span_id),
        "parent": parent,
        "type": safe(span.type),
        "name": safe(span.name),
        "category": safe(span.category),
        "outcome": span.outcome,
        "start": milliseconds(span.start - root.start),
        "duration": milliseconds(span.duration),
    }


def _times(by_category: dict[str, int]) -> list[tuple[str, float]]:
    return [(safe(category), milliseconds(nanos)) for category, nanos in by_category.items()]


def _usage(usage: Usage) -> str:
    return " · ".join(filter(None, words.usage_parts(usage)))

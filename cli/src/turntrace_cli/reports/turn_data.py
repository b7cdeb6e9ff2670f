"""One turn as the page draws it: the `Row`s and slices of page/data.js. Times are ms from the turn's start."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from turntrace_analysis import SCOPES, Span, Turn, Usage, milliseconds, split_time, words
from turntrace_analysis.failure_groups import origins
from turntrace_analysis.measures.model_time import first_token_at
from turntrace_export.otlp import plain

from turntrace_cli.reports.tables import Tables, limited
from turntrace_cli.views.terminal import safe
from turntrace_cli.views.waterfall import decision_of

_MAX_SPLIT_DEPTH = 50  # each agent's own split walks all that is beneath it


class TurnData:
    """`numbers` has the place of every turn in the report, for the rows that lead to linked subagents."""

    def __init__(self, turn: Turn, numbers: Mapping[Turn, int], tables: Tables) -> None:
        self._turn, self._tables = turn, tables
        self.rows: list[dict[str, Any]] = []
        """In the order in which they are listed."""
        self.places: dict[Span, int] = {}

        pending: list[tuple[Span | Turn, int, int]] = [(turn.root, -1, 0)]
        while pending:
            span, parent, depth = pending.pop()
            if isinstance(span, Turn):
                self.rows.append(self._row(span.root, parent) | {"id": "", "link": numbers[span]})
                continue
            self.places[span] = place = len(self.rows)
            self.rows.append(self._row(span, parent) | self._details(span, depth))
            below: list[Span | Turn] = [*span.children, *(each for each in span.launched if each in numbers)]
            pending += ((each, place, depth + 1) for each in reversed(below))

        for span, nanos in turn.split.by_span().items():
            self.rows[self.places[span]]["own"] = milliseconds(nanos)
        for span in _deciding(turn):
            self.rows[self.places[span]]["decides"] = True
        for span, _, _ in origins(turn):
            self.rows[self.places[span]]["isFailure"] = True

    @property
    def slices(self) -> list[tuple[float, int]]:
        """They follow one another without a gap, so each is its end and its owner."""
        return [(self._since_start(end), self.places[span]) for _, end, span in self._turn.split.slices()]

    def _since_start(self, instant: int) -> float:
        return milliseconds(instant - self._turn.root.start)

    def _row(self, span: Span, parent: int) -> dict[str, Any]:
        return {
            "id": safe(span.span_id),
            "parent": parent,
            "type": safe(span.type),
            "name": safe(span.name),
            "category": safe(span.category),
            "outcome": span.outcome,
            "start": self._since_start(span.start),
            "duration": milliseconds(span.duration),
        }

    def _details(self, span: Span, depth: int) -> dict[str, Any]:
        attributes, usage = span.attributes, self._turn.usage_by_span.get(span)
        is_agent = span is not self._turn.root and span.type in SCOPES
        pairs, content = self._tables.attributes(attributes)
        events = []
        for record in (span.record, *span.continuations):
            for event in record.events or ():
                name = safe(event.name)
                its_pairs, its_content = self._tables.attributes(plain(event.attributes), f"{name} · ")
                events.append((name, self._since_start(event.time_unix_nano), its_pairs))
                content += its_content
        details = {
            "spanName": safe(span.record.name),
            "note": _note(span, usage, is_agent),
            "error": limited(span.error),
            "usage": usage and usage_line(usage),
            "time": is_agent and depth < _MAX_SPLIT_DEPTH and times(split_time(span).by_category),
            "inferred": span.inferred,
            "content": content,
            "events": events,
        }
        kept = {key: value for key, value in details.items() if value} | self._phases(span)
        return kept | {"attributes": pairs, "resource": self._tables.resource(span.record.resource)}

    def _phases(self, span: Span) -> dict[str, Any]:
        """Of a model call: its failed attempts, when the last or the next one began, and when the first token came."""
        phases: dict[str, Any] = {}
        if span.retried_at is not None:
            phases["retriedAt"] = self._since_start(span.retried_at)
        if call := span.call:
            if call.failed_attempts:
                phases["attempts"] = [len(call.failed_attempts), safe(words.attempts(call.failed_attempts))]
            if call.last_attempt_at is not None:
                phases["lastAttempt"] = self._since_start(call.last_attempt_at)
            if (first_token := first_token_at(span)) is not None:
                phases["firstToken"] = self._since_start(first_token)
        return phases


def _note(span: Span, usage: Usage | None, is_agent: bool) -> str:
    notes = [decision_of(span)]
    if span.swept:
        notes.append("swept as abandoned")
    if usage and (span.call or is_agent) and (usage.has_tokens or span.outcome == "completed"):
        notes.append(words.tokens(usage))
    if usage and is_agent and usage.has_cost:
        notes.append(words.cost(usage))
    return " · ".join(safe(note) for note in notes if note)


def _deciding(turn: Turn) -> set[Span]:
    """The spans on the path, less those that only began an instant before a slower sibling, and all beneath them."""
    held: Counter[Span] = Counter()
    for start, end, span in turn.split.path:
        held[span] += end - start
    overtaken: set[Span] = set()
    for span in turn.spans:
        if span.parent in overtaken or 0 < held[span] < min(span.duration / 20, turn.root.duration / 100):
            overtaken.add(span)
    return held.keys() - overtaken


def times(nanos_by_name: Mapping[str, int]) -> list[tuple[str, float]]:
    return [(safe(name), milliseconds(nanos)) for name, nanos in nanos_by_name.items()]


def usage_line(usage: Usage) -> str:
    return " · ".join(filter(None, words.usage_parts(usage)))

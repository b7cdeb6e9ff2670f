"""A trace's tree while it can still be changed: first by the dialects, then by the general rules."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple
lazy import hashlib

from turntrace_export.otlp import LogRecord, Record, wrapped

from turntrace_analysis.dialect_base import DialectBase
from turntrace_analysis.spans import DUPLICATE, UNCOUNTED, UNTYPED, Call, Span, category_of

IN_ORDER = attrgetter("start", "end", "span_id")


class Log(NamedTuple):
    """A log record. The ids are those of the span that it was written in, and can be empty."""

    name: str
    """The attribute `event.name`, else the record's event name, else its body."""
    time: int
    trace_id: str
    span_id: str
    attributes: dict[str, Any]
    dialect: DialectBase | None
    """Its producer's."""
    record: LogRecord


class Draft:
    """The spans and log records of one trace, or of all the traces that a dialect's `group_by` joins.

    Change the tree only through these methods. A span's times, outcome and `call` can be assigned.
    """

    def __init__(self, roots: list[Span], spans: list[Span], by_id: dict[str, Span], logs: list[Log]) -> None:
        self.logs = logs
        """In order of time."""
        self._roots, self._spans, self._by_id = roots, spans, by_id
        self._has_changed = False

    @property
    def spans(self) -> list[Span]:
        """Each parent before its children. A later change to the tree leaves this list as it is."""
        if self._has_changed:
            self.sort()
        return self._spans

    @property
    def roots(self) -> list[Span]:
        if self._has_changed:
            self.sort()
        return self._roots

    def sort(self) -> None:
        """Puts every span's children back in order of start."""
        self._roots.sort(key=IN_ORDER)
        self._spans = list(self._roots)
        for span in self._spans:
            span.children.sort(key=IN_ORDER)
            self._spans += span.children
        self._has_changed = False

    def find(self, span_id: str) -> Span | None:
        return self._by_id.get(span_id)

    def add(
        self,
        type: str,
        name: str,
        start: int,
        end: int,
        *,
        like: Span | Log,
        parent: Span | None = None,
        attributes: Mapping[str, Any] | None = None,
        outcome: str = "completed",
    ) -> Span:
        """Makes a span for work that has none. It gets the scope, resource and dialect of `like`, and its trace id
        unless it has a parent. Its id depends only on the arguments, so that it is the same at each reading."""
        seed = f"{type} {name} {start} {like.span_id}"
        while (span_id := _digest(seed, 8)) in self._by_id:
            seed += span_id
        record = Record(
            trace_id=parent.trace_id if parent else like.trace_id or _digest(seed, 16),
            span_id=span_id,
            name=type.strip("<>"),
            start_time_unix_nano=start,
            end_time_unix_nano=end,
            attributes=wrapped(attributes or {}),
            resource=like.record.resource,
            scope=like.record.scope,
        )
        span = Span(span_id, "", UNTYPED, name, start, max(start, end), outcome, "other", record, [], like.dialect, {})
        self._by_id[span_id] = span
        self.retype(span, type)
        self._attach(span, parent)
        return span

    def retype(self, span: Span, type: str, name: str | None = None) -> None:
        span.type, span.category = type, category_of(type)
        if name is not None:
            span.name = name
        if type in UNCOUNTED:
            span.call = None
        elif type == "llm_request" and span.call is None:
            span.call = Call(model=name or None)

    def move(self, span: Span, parent: Span | None) -> None:
        """Moves a span with all that is beneath it. With None, it becomes a root."""
        if span.holds(parent):
            raise ValueError(f"{span} cannot be moved beneath itself")
        self._siblings(span).remove(span)
        self._attach(span, parent)

    def remove(self, span: Span) -> None:
        """Takes a span out of the tree. Its children take its place."""
        self._hand_over_children(span, span.parent)
        self._siblings(span).remove(span)
        self._by_id.pop(span.span_id, None)
        self._has_changed = True

    def mark_duplicate(self, span: Span, heir: Span | None) -> None:
        """Leaves a span in the tree, without time or usage, and moves its children to `heir`."""
        self.retype(span, DUPLICATE)
        self._hand_over_children(span, heir)

    def _hand_over_children(self, span: Span, heir: Span | None) -> None:
        children, span.children = span.children, []
        for child in children:
            self._attach(child, heir)
            if heir is None:
                child.parent_id = span.parent_id

    def _siblings(self, span: Span) -> list[Span]:
        return span.parent.children if span.parent else self._roots

    def _attach(self, span: Span, parent: Span | None) -> None:
        span.parent, span.parent_id = parent, parent.span_id if parent else ""
        self._siblings(span).append(span)
        self._has_changed = True


def _digest(seed: str, size: int) -> str:
    return hashlib.blake2b(seed.encode(errors="replace"), digest_size=size).hexdigest()

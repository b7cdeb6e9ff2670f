"""The parent registry: where a new span goes. It reads spans, and changes none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

from opentelemetry import trace

from .._context import OTEL_SPAN, SPAN
from ._outcomes import Outcome
from ._rules import TURN, TypeRules


class Node(Protocol):
    """All that the registry needs to know of a span."""

    type: TypeRules
    on: bool
    outcome: Outcome | None
    otel: trace.Span
    current_otel_span: trace.Span

    @property
    def placement(self) -> Placement[Self]: ...


@dataclass(slots=True)
class Placement[N: Node]:
    """A span's place in the tree."""

    parent: N | None = None
    scope: N | None = None
    """The nearest scope above it in the same trace."""
    enclosing: N | None = None
    """The span in which it started, on or off. That need not be its parent."""
    otel_parent: trace.Span | None = None
    """What the SDK span starts under: the parent's, one of the host's, or none."""
    invoker: N | None = None
    """For a linked root, the span that would have been its parent."""
    is_background: bool = False
    """It would be in a trace of its own if the type around it were on, so its parent does not wait for it."""


class ThreadParent(trace.NonRecordingSpan):
    """Stands for both spans in a new thread's context.

    The thread may go on to serve others, so it keeps the span that it started under only until that span's scope ends.
    """

    def __init__(self, span: Node, otel: trace.Span) -> None:
        super().__init__(trace.INVALID_SPAN_CONTEXT)
        self.span, self.otel = span, otel
        self._scope = span if span.type.scope and span.on else span.placement.scope or span

    @property
    def has_expired(self) -> bool:
        return self._scope.outcome is not None

    @property
    def outcome(self) -> Outcome | None:
        return self._scope.outcome or self.span.outcome

    def get_span_context(self) -> trace.SpanContext:
        return trace.INVALID_SPAN_CONTEXT if self.has_expired else self.otel.get_span_context()


def current_spans(context: Any) -> tuple[Any, trace.Span | None]:
    """The innermost span of ours in a context, and the innermost OpenTelemetry span of anyone's."""
    ours, otel = context.get(SPAN), context.get(OTEL_SPAN)
    if type(ours) is not ThreadParent:
        return ours, otel
    if otel is ours:  # else another library has made a span current in the thread
        otel = None if ours.has_expired else ours.otel
    return None if ours.has_expired else ours.span, otel


def place[N: Node](
    rules: TypeRules,
    on: bool,
    given: N | None,
    current: N | None,
    otel: trace.Span | None,
    choose: Callable[[list[N]], N | None] | None = None,
) -> Placement[N]:
    """Where a span of this type goes.

    `current` and `otel` are the spans of the parent that was given, or else the `current_spans`. `choose` may pick a
    parent, given the candidates, in place of the type's rule.
    """
    parent: N | None
    enclosing: N | None
    if given is not None and given.on:
        enclosing = parent = given
        if rules.name == TURN and given.type.name == TURN:
            return Placement(enclosing=enclosing, invoker=given)
    else:
        # Work that outlives a span belongs to what is still open around it, or to the scope that caused it.
        enclosing = current
        while enclosing is not None and enclosing.outcome and not (enclosing.type.scope and enclosing.on):
            enclosing = enclosing.placement.enclosing
        if rules.name == TURN:
            scope = _open_scope(enclosing)
            if scope is not None and scope.type.name == TURN:
                return Placement(enclosing=enclosing, invoker=scope)  # a turn is never part of another turn
            parent = _nearest_candidate(scope)
        else:
            parent = choose(list(_candidates(enclosing))) if choose else None
            if parent is None:
                parent = parent_by_rule(rules, enclosing)

    if parent is None:
        return Placement(enclosing=enclosing, otel_parent=_host_span_above(current, otel))
    if rules.linked and on:
        return Placement(enclosing=enclosing, invoker=parent)
    if otel is None or otel is parent.current_otel_span or not _is_directly_inside(otel, current, parent):
        otel = parent.current_otel_span
    scope = parent if parent.type.scope else parent.placement.scope
    is_background = current is not parent and _passes_a_link_that_is_off(current, parent)
    return Placement(parent, scope, enclosing, otel, None, is_background)


def parent_by_rule[N: Node](rules: TypeRules, enclosing: N | None) -> N | None:
    nearest = _nearest_candidate(enclosing)
    if nearest is None or not rules.parents or nearest.type.name in rules.parents:
        return nearest
    for candidate in _candidates(nearest):
        if candidate.type.name in rules.parents:
            return candidate
    return nearest


def is_same_trace(one: trace.Span, other: trace.Span) -> bool:
    return one.get_span_context().trace_id == other.get_span_context().trace_id


def _nearest_candidate[N: Node](span: N | None) -> N | None:
    """From this span outwards, the first that can be a parent: a scope, or an open span that is no leaf."""
    while span is not None:
        if span.on and (span.type.scope or not (span.outcome or span.type.leaf)):
            return span
        span = span.placement.enclosing
    return None


def _candidates[N: Node](span: N | None) -> Iterator[N]:
    """All that can be a parent, from the nearest up to the scope."""
    while (span := _nearest_candidate(span)) is not None:
        yield span
        span = None if span.type.scope else span.placement.enclosing


def _open_scope[N: Node](span: N | None) -> N | None:
    """One that is off counts too, so that a turn inside a subagent joins the same turn in every phase."""
    while span is not None and not (span.type.scope and not span.outcome):
        span = span.placement.enclosing
    return span


def _nearest_on[N: Node](span: N | None) -> N | None:
    while span is not None and not span.on:
        span = span.placement.enclosing
    return span


def _passes_a_link_that_is_off[N: Node](span: N | None, parent: N) -> bool:
    while span is not None and span is not parent:
        if span.type.linked and not span.on:
            return True
        span = span.placement.enclosing
    return False


def _is_live(otel: trace.Span | None) -> bool:
    return otel is not None and otel.get_span_context().is_valid and getattr(otel, "end_time", None) is None


def _is_directly_inside[N: Node](host_span: trace.Span, current: N | None, parent: N) -> bool:
    return _nearest_on(current) is parent and _is_live(host_span) and is_same_trace(host_span, parent.otel)


def _host_span_above[N: Node](current: N | None, otel: trace.Span | None) -> trace.Span | None:
    """The host's span for a span that has no parent of ours. One inside a tree of ours that has ended will not do."""
    passed_over = _nearest_on(current)
    if passed_over is not None and otel is not None and is_same_trace(otel, passed_over.otel):
        while passed_over.placement.parent is not None:
            passed_over = passed_over.placement.parent
        otel = passed_over.placement.otel_parent
    return otel if _is_live(otel) else None

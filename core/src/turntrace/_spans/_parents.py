"""The parent registry: who a new span's parent is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from ._context import OTEL, OURS, get_context

if TYPE_CHECKING:
    from .._setup._config import Config
    from ._span import Span


class Loan(trace.NonRecordingSpan):
    """What a bare thread has in its context: the span it was born under, until that span's scope ends."""

    def __init__(self, span: Span, otel: trace.Span) -> None:
        super().__init__(trace.INVALID_SPAN_CONTEXT)
        self.span, self.otel = span, otel
        self.lender = span if span.type.scope and span.on else span.scope or span

    def get_span_context(self) -> trace.SpanContext:
        return trace.INVALID_SPAN_CONTEXT if self.lender.outcome else self.otel.get_span_context()


def locate(context: Any) -> tuple[Span | None, trace.Span | None]:
    """The innermost span of ours in a context, and the innermost of anyone's."""
    ours, otel = context.get(OURS), context.get(OTEL)
    if type(ours) is not Loan:
        return ours, otel
    if ours.lender.outcome:
        return None, None if otel is ours else otel
    return ours.span, ours.otel if otel is ours else otel


def current() -> Span | None:
    """The span in whose context this code runs. It may have ended, or be of a type that is off."""
    return locate(get_context())[0]


def place(span: Span, nearest: Span | None, otel: trace.Span | None, config: Config) -> trace.Span | None:
    """Set the span's `parent` and `scope` (or `_invoker`), and `_outer`. Return the OTel span to start it under."""
    given = span._given
    if given is not None and given._plan is not None:
        nearest, otel = given, given._face
    else:
        if given is not None and not given._started:
            config.misuse(f"the parent given to a {span.type.name} span has not started")
        given = None

    outer = nearest
    if given is None or not given.on:
        given = None
        while outer is not None and outer.outcome and not (outer.type.scope and outer.on):
            outer = outer._outer
    span._outer = outer

    if span.type.name == "interaction":
        parent = _place_turn(span, given, outer)
    elif given is not None:
        parent = given
    else:
        parent = (config.hooks.resolve_parent and _ask_plugins(span, outer, config)) or _by_rule(span, outer)

    if parent is None:
        return None if span._invoker else _host_above(nearest, otel)
    if span.type.linked and span.on:
        span._invoker = parent
        return None
    span.parent, span.scope = parent, parent if parent.type.scope else parent.scope
    if nearest is not parent and _passes_a_link(nearest, parent):
        span._own["turntrace.background"] = True
    if otel is not parent._face and otel is not None and _is_directly_inside(otel, nearest, parent):
        return otel
    return parent._face


def rejoin(span: Span) -> None:
    """A span that is resumed inside the live turn that it came from is part of that turn again."""
    here = current()
    parent = _by_rule(span, here) if span.type.name != "interaction" else None
    if parent is not None and _same_trace(parent.otel, span._face):
        span._outer, span.parent, span.scope = here, parent, parent if parent.type.scope else parent.scope
        span._face = span.otel if span.on else parent.otel


def _adopter(outer: Span | None) -> Span | None:
    """The nearest span that can be a parent: a scope, or a live span that is no leaf."""
    while outer is not None and not (outer.on and (outer.type.scope or not (outer.outcome or outer.type.leaf))):
        outer = outer._outer
    return outer


def _enclosing(outer: Span | None) -> Iterator[Span]:
    while (outer := _adopter(outer)) is not None:
        yield outer
        outer = None if outer.type.scope else outer._outer


def _by_rule(span: Span, outer: Span | None) -> Span | None:
    nearest, wanted = _adopter(outer), span.type.parents
    if nearest is None or not wanted or nearest.type.name in wanted:
        return nearest
    return next((found for found in _enclosing(nearest) if found.type.name in wanted), nearest)


def _ask_plugins(span: Span, outer: Span | None, config: Config) -> Span | None:
    answers = config.hooks.ask("resolve_parent", span, list(_enclosing(outer))).values()
    return next((answer for answer in answers if type(answer) is type(span) and answer.on), None)


def _place_turn(turn: Span, given: Span | None, outer: Span | None) -> Span | None:
    """A turn goes under a live scope, but never under another turn: it links to that one."""
    found = given or outer
    while given is None and found is not None and not (found.on and found.type.scope and not found.outcome):
        found = found._outer
    if found is not None and found.type is turn.type:
        turn._invoker = found
        return None
    return found


def _passes_a_link(inner: Span | None, parent: Span) -> bool:
    """Whether the work would have a trace of its own, were its type on. Its parent does not wait for it."""
    while inner is not None and inner is not parent:
        if inner.type.linked and not inner.on:
            return True
        inner = inner._outer
    return False


def _is_live(otel: trace.Span | None) -> bool:
    return otel is not None and otel.get_span_context().is_valid and getattr(otel, "end_time", None) is None


def _same_trace(one: trace.Span, other: trace.Span) -> bool:
    return one.get_span_context().trace_id == other.get_span_context().trace_id


def _is_directly_inside(host: trace.Span, nearest: Span | None, parent: Span) -> bool:
    while nearest is not None and not nearest.on:
        nearest = nearest._outer
    return nearest is parent and _is_live(host) and _same_trace(host, parent.otel)


def _host_above(nearest: Span | None, otel: trace.Span | None) -> trace.Span | None:
    """The host's span for a span with no parent of ours: not one inside the tree that we have just passed over."""
    while nearest is not None and not nearest.on:
        nearest = nearest._outer
    if nearest is not None and otel is not None and _same_trace(otel, nearest.otel):
        while nearest.parent is not None:
            nearest = nearest.parent
        otel = nearest._host
    return otel if _is_live(otel) else None

"""Continuing what was paused, in any process."""

from dataclasses import replace

from opentelemetry import trace

from .._builtin._interaction import interaction
from .._context import HANDED_DOWN, LABELS, OTEL_SPAN, Context, get_context
from .._model import _labels
from .._model._parents import is_same_trace, parent_by_rule
from .._model._rules import DECLARED, TURN, TypeRules
from .._runtime import _tracing
from .._spans import _token
from .._spans._attributes import Heritage
from .._spans._span import RESUMED, Span, current
from .._spans._stages import UNTRACED
from .._warnings import reraise_interruption, warn_once


def resume(token: str) -> Span:
    """Continue what `suspend()` paused. The span that is returned has started."""
    tracing = _tracing.discover()
    try:
        pause = _token.decode(token)
    except Exception as error:
        reraise_interruption(error)
        if tracing:
            warn_once(hash(repr(token)), "turntrace: a pause token could not be read, so a new turn starts")
        return interaction().start()

    spans: list[Span] = []
    for paused in pause.spans:
        span = Span(_type_of(paused), paused.fields, spans[paused.parent] if spans else None)
        span.resumes, span.stage = paused.span_id or None, UNTRACED
        if tracing:
            _continue(span, paused, pause, tracing)
            if spans:
                span.placement = replace(span.placement, enclosing=spans[paused.enclosing])
            else:
                _rejoin_live_turn(span)
        spans.append(span)
    spans[0].state[RESUMED] = spans[1:]
    return spans[0]


def _type_of(paused: _token.PausedSpan) -> TypeRules:
    rules = DECLARED.get(paused.type) or TypeRules(paused.type)
    return rules.resume_as(paused.fields) if rules.resume_as else rules


def _continue(span: Span, paused: _token.PausedSpan, pause: _token.Pause, tracing: _tracing.Tracing) -> None:
    inherited, labels = {}, {}
    for key, value in paused.inherited.items():
        if key.startswith(_labels.PREFIX):
            labels[key.removeprefix(_labels.PREFIX)] = value
        else:
            inherited[key] = value
    block = _labels.block_in(get_context())
    context = {
        HANDED_DOWN: Heritage(inherited, paused.notes),
        LABELS: _labels.LabelBlock(_labels.merge(labels, block.labels if block else {})),
        OTEL_SPAN: trace.NonRecordingSpan(pause.root) if span.parent is None else None,
    }
    span.begin(tracing, Context(context), at=pause.paused_at, first_start=paused.start_time)
    if span.is_traced:
        # This machine's clock may be behind that of the one that paused.
        span.clock_offset += max(0, pause.paused_at - span.now())
    span.hand_down(inherited, **paused.notes)


def _rejoin_live_turn(span: Span) -> None:
    """A span that is resumed inside the live turn that it came from is part of that turn again."""
    here = current()
    parent = None if span.type.name == TURN else parent_by_rule(span.type, here)
    if here is None or parent is None or not span.is_traced or not is_same_trace(parent.otel, span.current_otel_span):
        return
    scope = parent if parent.type.scope else parent.scope
    span.placement = replace(span.placement, parent=parent, scope=scope, enclosing=here)
    if not span.on:
        span.current_otel_span = parent.otel

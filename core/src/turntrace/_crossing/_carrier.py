"""Carrying the current span through a queue, or into another process, as W3C context."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry import trace

from .._privacy import sanitize as mend
from .._spans import _runtime
from .._spans._context import HANDED_DOWN, OTEL, OURS, Context, get_context, put_context
from .._spans._parents import locate
from .._spans._span import Span

_KEYS = ("traceparent", "tracestate", "baggage")
_ENTRY = "turntrace"  # our member of the baggage
_carried: WeakValueDictionary[int, Span] = WeakValueDictionary()


def _propagator() -> Any:
    from opentelemetry.baggage.propagation import W3CBaggagePropagator
    from opentelemetry.propagators.composite import CompositePropagator
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])


def carrier() -> dict[str, str]:
    """The current span as a dict of texts, for `attach`."""
    from opentelemetry import baggage

    context = get_context()
    span, otel = locate(context)
    if otel is None and _runtime.config and _runtime.config.remote_parent:
        context = Context({**context, **_runtime.config.remote_parent})
    handed = (span.inherited, span.notes) if span else context.get(HANDED_DOWN)
    if handed and any(handed):
        context = baggage.set_baggage(_ENTRY, json.dumps([dict(part) for part in handed]), context)
    if span and otel and otel.get_span_context().is_valid:
        _carried[otel.get_span_context().span_id] = span
        if span.scope:  # the worker may come when nobody else holds the span
            span.scope.state.setdefault(carrier, set()).add(span)
    result: dict[str, str] = {}
    _propagator().inject(result, context)
    return result


@contextmanager
def attach(carrier: Mapping[str, Any] | None) -> Iterator[None]:
    """Run a block as if inside the span that `carrier()` was called in. One that holds no span changes nothing."""
    before = get_context()
    if carried := _read(carrier):
        put_context(Context({**before, **carried}))
    inside = get_context()
    try:
        yield
    finally:
        if get_context().get(OURS) is inside.get(OURS):
            put_context(before)


def child_env(base: Mapping[str, str] | None = None) -> dict[str, str]:
    """A copy of the environment, or of `base`, with which a traced subprocess joins the current span."""
    env = dict(os.environ if base is None else base)
    if "traceparent" in (carried := carrier()):
        env = {name: value for name, value in env.items() if name.lower() not in _KEYS}
        env.update({key.upper(): value for key, value in carried.items()})
    for variables in _runtime.config.hooks.ask("child_env", _runtime.config).values() if _runtime.config else ():
        env.update(variables)
    return env


def from_environment() -> Context | None:
    return _read({key: os.environ.get(key.upper()) for key in _KEYS})


def _read(carrier: Mapping[str, Any] | None) -> Context | None:
    if not isinstance(carrier, Mapping) or not isinstance(carrier.get("traceparent"), str):
        return None
    from opentelemetry import baggage

    context = _propagator().extract({key: carrier[key] for key in _KEYS if isinstance(carrier.get(key), str)})
    ids = trace.get_current_span(context).get_span_context()
    if not ids.is_valid:
        return None
    handed = None
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        inherited, notes = json.loads(str(baggage.get_baggage(_ENTRY, context)))
        handed = mended(inherited), mended(notes)
    context = {
        **baggage.remove_baggage(_ENTRY, context),
        HANDED_DOWN: handed,
        OURS: (span := _carried.get(ids.span_id)),
    }
    if span and span._face.get_span_context().span_id == ids.span_id:
        context[OTEL] = span._face
    return Context(context)


def mended(values: Mapping[str, Any]) -> dict[str, Any]:
    return {mend(key): mend(value) for key, value in list(values.items())[:32]}

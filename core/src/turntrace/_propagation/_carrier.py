"""Carrying the current span through a queue, or into another process, as W3C context."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary
lazy import json

from opentelemetry import trace
lazy from opentelemetry import baggage
lazy from opentelemetry.baggage.propagation import W3CBaggagePropagator
lazy from opentelemetry.propagators.composite import CompositePropagator
lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from .._context import HANDED_DOWN, OTEL_SPAN, SPAN, Context, get_context, set_context
from .._model._parents import current_spans
from .._runtime import _tracing
from .._setting import INHERITED_VARIABLE, VARIABLE_PREFIX
from .._spans._attributes import Heritage
from .._spans._span import Span
from .._spans._token import sanitized

_HEADERS = ("traceparent", "tracestate", "baggage")
_MEMBER = "turntrace"  # our member of the baggage

carried: WeakValueDictionary[int, Span] = WeakValueDictionary()
"""By span id, so that a worker in this process gets the span itself as its parent."""


def carrier() -> dict[str, str]:
    """The current span as a dict of texts, for `attach`."""
    context = get_context()
    span, otel = current_spans(context)
    if otel is None and _tracing.active and (remote := _tracing.active.remote_parent()):
        context = Context({**context, **remote})
    heritage = span.heritage if span else context.get(HANDED_DOWN)
    if heritage and (heritage.attributes or heritage.notes):
        context = baggage.set_baggage(_MEMBER, json.dumps([dict(heritage.attributes), dict(heritage.notes)]), context)
    if span and otel and otel.get_span_context().is_valid:
        carried[otel.get_span_context().span_id] = span
        if span.scope:  # the worker may come when nobody else holds the span
            span.scope.state.setdefault(carrier, set()).add(span)
    headers: dict[str, str] = {}
    _propagator().inject(headers, context)
    return headers


@contextmanager
def attach(carrier: Mapping[str, Any] | None) -> Iterator[None]:
    """Run a block as if inside the span that `carrier()` was called in. One that holds no span changes nothing."""
    outside = get_context()
    found = read_carrier(carrier)
    inside = Context({**outside, **found}) if found else outside
    try:
        set_context(inside)
        yield
    finally:
        if get_context().get(SPAN) is inside.get(SPAN):
            set_context(outside)


def child_env(base: Mapping[str, str] | None = None) -> dict[str, str]:
    """A copy of the environment, or of `base`, with which a traced subprocess joins the current span."""
    env = dict(os.environ if base is None else base)
    headers = carrier()
    if "traceparent" in headers:
        headers["baggage"] = _merge_baggage(env.get("BAGGAGE", ""), headers.get("baggage", ""))
        env = {name: value for name, value in env.items() if name.lower() not in _HEADERS}
        env.update({name.upper(): value for name, value in headers.items() if value})
    if tracing := _tracing.active:
        ours = dict(os.environ)
        for variables in tracing.hooks.ask("child_env", tracing.config).values():
            env.update(variables)
            ours.update(variables)
        # The child may lack a plugin that we have. A setting that is right here must not be an error there.
        if inherited := [name for name in env if name.startswith(VARIABLE_PREFIX) and env[name] == ours.get(name)]:
            env[INHERITED_VARIABLE] = ",".join(inherited)
    return env


def from_environment() -> Context | None:
    return read_carrier({name: os.environ.get(name.upper()) for name in _HEADERS})


def _propagator() -> CompositePropagator:
    return CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])


def _merge_baggage(inherited: str, current: str) -> str:
    """Keep what this process was given, but for our own member and any that the current context replaces."""

    def members(header: str) -> dict[str, str]:
        return {member.partition("=")[0].strip(): member.strip() for member in header.split(",") if member.strip()}

    kept = members(inherited)
    kept.pop(_MEMBER, None)
    return ",".join({**kept, **members(current)}.values())


def read_carrier(headers: Mapping[str, Any] | None) -> Context | None:
    if not isinstance(headers, Mapping) or not isinstance(headers.get("traceparent"), str):
        return None
    context = _propagator().extract({name: headers[name] for name in _HEADERS if isinstance(headers.get(name), str)})
    ids = trace.get_current_span(context).get_span_context()
    if not ids.is_valid:
        return None
    heritage = None
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        attributes, notes = json.loads(str(baggage.get_baggage(_MEMBER, context)))
        heritage = Heritage(sanitized(attributes), sanitized(notes))
    span = carried.get(ids.span_id)
    found = {**baggage.remove_baggage(_MEMBER, context), HANDED_DOWN: heritage, SPAN: span}
    if span and span.current_otel_span.get_span_context().span_id == ids.span_id:
        found[OTEL_SPAN] = span.current_otel_span
    return Context(found)

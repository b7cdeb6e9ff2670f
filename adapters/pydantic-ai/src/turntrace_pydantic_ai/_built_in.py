"""Living beside the framework's own instrumentation, which describes the same work.

Its spans go where they went before. Where ours go too, they are marked as duplicates and their usage takes the name
that the framework gives to totals, so that a sum stays right. Elsewhere, none of them gets a parent of ours.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import turntrace
from opentelemetry import context, trace
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel
from turntrace import Span
from turntrace_adapterkit.patching import Function, Patch

from ._adapter import adapter

_THEIRS = context.create_key("turntrace-pydantic-ai-span")  # the innermost span of theirs
_HOST = "pydantic-ai.host"  # in the state of a run's span: the app's span around the run
_DESCRIBED_BY_US = ("invoke_agent", "chat", "execute_tool")


def note_host(run: Span) -> None:
    """Call before the span of a run becomes current."""
    run.state[_HOST] = _host()


def _host() -> trace.Span:
    """The innermost span around this code that is not ours."""
    if not _is_ours(current := trace.get_current_span()):
        return current
    span = turntrace.current()
    while span is not None and _HOST not in span.state:
        span = span.scope
    host: trace.Span = span.state[_HOST] if span else trace.INVALID_SPAN
    return host


def parent_here() -> Span | None:
    """The parent for a span of ours that would otherwise go under one of theirs."""
    theirs = context.get_value(_THEIRS)
    if theirs is None or theirs is not trace.get_current_span():
        return None
    here = turntrace.current()
    return here if here and (here.type.scope or not here.outcome) else None


def _for_run(original: Function) -> Function:
    async def for_run(self: Instrumentation, *args: Any, **kwargs: Any) -> Any:
        instrumentation = await original(self, *args, **kwargs)  # a copy, for this run
        if (run := turntrace.current()) and _HOST in run.state:
            instrumentation.settings = _beside(instrumentation.settings, run.state[_HOST])
        return instrumentation

    return for_run


def _instrumented_request(original: Function) -> Function:
    """An agent unwraps an `InstrumentedModel`. This is one that the app calls itself, or has put inside another."""

    def request(self: InstrumentedModel, *args: Any, **kwargs: Any) -> Any:
        if adapter.on:
            self = copy.copy(self)
            self.instrumentation_settings = _beside(self.instrumentation_settings, _host())
        return original(self, *args, **kwargs)

    return request


def _beside(settings: InstrumentationSettings, host: trace.Span) -> InstrumentationSettings:
    if isinstance(settings.tracer, _Beside):
        return settings
    settings = copy.copy(settings)
    settings.tracer = _Beside(settings.tracer, host)
    return settings


class _Beside(trace.Tracer):
    def __init__(self, tracer: trace.Tracer, host: trace.Span) -> None:
        self._tracer, self._host, self._config = tracer, host, adapter.config
        self._apart = _destination(tracer) is not _destination(self._config.providers.tracer)

    def start_span(self, name: str, context: Any = None, *args: Any, **kwargs: Any) -> trace.Span:
        if self._apart:
            return self._tracer.start_span(name, context or self._without_ours(), *args, **kwargs)
        span = self._tracer.start_span(name, context, *args, **kwargs)
        if (kwargs.get("attributes") or {}).get("gen_ai.operation.name") in _DESCRIBED_BY_US and span.is_recording():
            _mark(span, rename_usage=self._config.is_on("llm_request"))
        return span

    @contextmanager
    def start_as_current_span(  # type: ignore[override]
        self, name: str, *args: Any, end_on_exit: bool = True, **kwargs: Any
    ) -> Iterator[trace.Span]:
        on_error = {key: kwargs[key] for key in ("record_exception", "set_status_on_exception") if key in kwargs}
        span = self.start_span(name, *args, **kwargs)
        token = context.attach(context.set_value(_THEIRS, span))
        try:
            with trace.use_span(span, end_on_exit, **on_error):
                yield span
        finally:
            context.detach(token)

    def _without_ours(self) -> context.Context | None:
        if not _is_ours(trace.get_current_span()):
            return None
        theirs: Any = context.get_value(_THEIRS)
        return trace.set_span_in_context(theirs or self._host)


def _is_ours(span: trace.Span) -> bool:
    return getattr(getattr(span, "instrumentation_scope", None), "name", None) == "turntrace"


def _destination(tracer: trace.Tracer | None) -> object:
    """The tracers of an SDK provider share its processor. Any other tracer stands in for the global provider's."""
    return getattr(tracer, "span_processor", None) or getattr(trace.get_tracer("turntrace"), "span_processor", None)


@adapter.guarded
def _mark(span: trace.Span, *, rename_usage: bool) -> None:
    span.set_attribute("turntrace.duplicate", True)
    set_attributes = span.set_attributes

    def renaming(attributes: Mapping[str, Any]) -> None:
        set_attributes({key.replace("gen_ai.usage.", "gen_ai.aggregated_usage."): v for key, v in attributes.items()})

    if rename_usage:
        span.set_attributes = renaming  # type: ignore[method-assign]


PATCHES = [
    Patch(Instrumentation, "for_run", _for_run),
    Patch(InstrumentedModel, "request", _instrumented_request),
    Patch(InstrumentedModel, "request_stream", _instrumented_request),
]

"""The tracer provider that we build: the SDK's, with a lighter kind of span for turntrace's own.

More than half of the cost of an SDK span goes into locks, copies and checks that serve arbitrary processors and values.
Our spans have clean values, and usually only our output reads them. Other libraries' spans are always the SDK's, and so
are ours once the application adds a processor or sets a limit, since those may rely on all of the SDK's behaviour.
"""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry import trace
from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState
from opentelemetry.util.types import Attributes

from ._output import Output
from ._sampling import OwnIds, WithInvoker
from ._screening import OUR_SCOPE
from ._tap import OwnTap
from ._variables import snapshot

_LIMIT = 128  # the SDK's default for a span's attributes, events and links
_NEEDS_THE_SDK = r"OTEL_(\w*ATTRIBUTE|SPAN)\w*_LIMIT|OTEL_PYTHON_SDK_INTERNAL_METRICS_ENABLED"
_IMMUTABLE = frozenset((str, int, float, bool, tuple))
_SAMPLED, _RANDOM_ID = 1, 2  # W3C's trace flags
_UNSET, _UNSET_CODE = Status(), StatusCode.UNSET


class OwnProvider(sdk.TracerProvider):
    def __init__(self, output: Output) -> None:
        self.output, self.tap = output, OwnTap(output)
        super().__init__(id_generator=OwnIds(), shutdown_on_exit=False, active_span_processor=self.tap)
        self.sampler = WithInvoker(self.sampler)
        self._needs_the_sdk = any(re.fullmatch(_NEEDS_THE_SDK, name) for name in snapshot())

    def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
        tracer = super().get_tracer(instrumenting_module_name, *args, **kwargs)
        if instrumenting_module_name == OUR_SCOPE and isinstance(tracer, sdk.Tracer) and not self._needs_the_sdk:
            return _Tracer(self, tracer, InstrumentationScope(OUR_SCOPE))
        return tracer


class _Tracer(trace.Tracer):
    def __init__(self, provider: OwnProvider, of_the_sdk: sdk.Tracer, scope: InstrumentationScope) -> None:
        self.output, self.of_the_sdk, self.scope = provider.output, of_the_sdk, scope
        self.tap, self._ids, self._sampler = provider.tap, of_the_sdk.id_generator, of_the_sdk.sampler
        self._follows_parent = isinstance(self._sampler, WithInvoker) and self._sampler.follows_parent

    def start_span(
        self,
        name: str,
        context: Context | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Attributes = None,
        links: Sequence[Link] | None = None,
        start_time: int | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> trace.Span:
        if self.tap.has_others or links:
            return self.of_the_sdk.start_span(name, context, kind, attributes, links, start_time, *args, **kwargs)
        around = trace.get_current_span(context).get_span_context()
        parent = around if around.is_valid else None
        if parent and self._follows_parent:
            trace_id, flags, state = parent.trace_id, parent.trace_flags, parent.trace_state
        else:
            trace_id = parent.trace_id if parent else self._ids.generate_trace_id()
            verdict = self._sampler.should_sample(context, trace_id, name, kind, attributes)
            is_random = parent.trace_flags & _RANDOM_ID if parent else _RANDOM_ID
            flags = TraceFlags(is_random | (verdict.decision is Decision.RECORD_AND_SAMPLE))
            state = verdict.trace_state or TraceState()
        ids = SpanContext(trace_id, self._ids.generate_span_id(), False, flags, state)
        if not flags & _SAMPLED:
            return trace.NonRecordingSpan(ids)
        if not self.output.is_running:
            self.output.run()
        span = _Span(self, name, ids, parent, kind, start_time or time.time_ns())
        if attributes:
            span.set_attributes(attributes)
        return span

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        return self.of_the_sdk.start_as_current_span(*args, **kwargs)


class _Span(trace.Span, sdk.ReadableSpan):
    """A `ReadableSpan` whose public attributes are plain fields. Each change is one step, so it needs no lock."""

    name: str = ""
    context: Any = None
    parent: Any = None
    kind: SpanKind = SpanKind.INTERNAL
    resource: Any = None
    instrumentation_scope: Any = None
    start_time: int = 0
    end_time: int | None = None
    attributes: Any = None
    status: Status = _UNSET
    events: tuple[sdk.Event, ...] = ()
    links: tuple[Link, ...] = ()
    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0

    def __init__(
        self, tracer: _Tracer, name: str, context: SpanContext, parent: Any, kind: SpanKind, start_time: int
    ) -> None:
        self._tap = tracer.tap
        self.resource, self.instrumentation_scope = tracer.of_the_sdk.resource, tracer.scope
        self.name, self.context, self.parent, self.kind = name, context, parent, kind
        self.start_time, self.end_time = start_time, None
        self.attributes, self.status = {}, _UNSET

    def get_span_context(self) -> SpanContext:
        return self.context  # type: ignore[no-any-return]

    def is_recording(self) -> bool:
        return self.end_time is None

    def end(self, end_time: int | None = None) -> None:
        if self.end_time is None:
            self.end_time = end_time or time.time_ns()
            tap = self._tap
            tap.on_end(self._as_readable() if tap.has_others else self)  # one may have been added since the start

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self.end_time is not None:
            return
        if not _IMMUTABLE.issuperset(map(type, attributes.values())):
            attributes = BoundedAttributes(attributes=attributes)  # a copy that the caller cannot change
        held = self.attributes
        held.update(attributes)
        while len(held) > _LIMIT:
            held.popitem()
            self.dropped_attributes += 1

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        status = status if isinstance(status, Status) else Status(status, description)
        is_final = self.status is not _UNSET and self.status.status_code is StatusCode.OK
        if self.end_time is None and not is_final and status.status_code is not _UNSET_CODE:
            self.status = status

    def update_name(self, name: str) -> None:
        if self.end_time is None:
            self.name = name

    def add_event(self, name: str, attributes: Attributes = None, timestamp: int | None = None) -> None:
        if self.end_time is None:
            self.dropped_events += len(self.events) == _LIMIT
            event = sdk.Event(name, BoundedAttributes(_LIMIT, attributes), timestamp)
            self.events = (*self.events, event)[-_LIMIT:]

    def add_link(self, context: SpanContext, attributes: Attributes = None) -> None:
        if self.end_time is None:
            self.dropped_links += len(self.links) == _LIMIT
            self.links = (*self.links, Link(context, BoundedAttributes(_LIMIT, attributes)))[-_LIMIT:]

    def to_json(self, indent: int | None = 4) -> Any:
        return self._as_readable().to_json(indent)

    def _as_readable(self) -> sdk.ReadableSpan:
        return sdk.ReadableSpan(
            self.name,
            self.context,
            self.parent,
            self.resource,
            self.attributes,
            self.events,
            self.links,
            self.kind,
            status=self.status,
            start_time=self.start_time,
            end_time=self.end_time,
            instrumentation_scope=self.instrumentation_scope,
        )

    # It uses nothing but `add_event`.
    record_exception = sdk.Span.record_exception

"""The log record that a span type asks for with `event=`."""

from opentelemetry import trace
from opentelemetry.context import Context

from .._hookspecs import hookimpl
from .._runtime._hooks import only_for
from .._spans._span import Span

# A record with these would be taken for a span, or be too large.
_LEFT_OUT = ("turntrace.type", "turntrace.scope", "gen_ai.operation.name", "exception.stacktrace")


@hookimpl(trylast=True)  # after the plugins that add to the span
@only_for(lambda span_type: span_type.event is not None)
def turntrace_span_end(span: Span) -> None:
    logger = span.config.providers.logger
    if logger is None or not span.tally:
        return
    namespace = span.config.namespace
    attributes = {key: value for key, value in span.summary().items() if key not in _LEFT_OUT}
    attributes["duration_ms"] = (span.end_time - span.start_time) / 1e6
    attributes[f"{namespace}.outcome"] = span.outcome
    name = f"{namespace}.{span.type.event}"
    context = trace.set_span_in_context(span.current_otel_span, Context())
    logger.emit(timestamp=span.end_time, context=context, event_name=name, body=name, attributes=attributes)

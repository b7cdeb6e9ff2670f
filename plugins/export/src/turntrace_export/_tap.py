"""The span processors that feed the output."""

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, SynchronousMultiSpanProcessor

from ._output import Output


class HostTap(SpanProcessor):
    """Records the spans of an application's provider."""

    def __init__(self, output: Output) -> None:
        self.is_on = True
        self._output = output

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if self.is_on:
            _started(self._output, span)

    def on_end(self, span: ReadableSpan) -> None:
        if self.is_on:
            self._output.take_from_host(span)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        _flush(self._output, timeout_millis)
        return True

    def shutdown(self) -> None:
        _flush(self._output, 2000)


class OwnTap(SynchronousMultiSpanProcessor):
    """Our provider's list of processors, with the output before any that the application adds.

    The output is not in the list, where the SDK would swallow its exceptions, the agent's own time-outs among them.
    """

    def __init__(self, output: Output) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._output = output
        self._has_others = False

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        super().add_span_processor(span_processor)
        self._has_others = True

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        _started(self._output, span)
        if self._has_others:
            super().on_start(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        self._output.take(span)
        if self._has_others:
            super().on_end(span)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        _flush(self._output, timeout_millis)
        return super().force_flush(timeout_millis)

    def shutdown(self) -> None:
        _flush(self._output, 2000)
        super().shutdown()


def _started(output: Output, span: Span) -> None:
    if not output.is_running:
        output.run()
    scope = span.instrumentation_scope
    if scope and scope.name != "turntrace":
        output.open_spans.foreign[id(span)] = span


def _flush(output: Output, timeout_millis: int) -> None:
    if not output.is_closed:
        output.flush(min(timeout_millis / 1000, 10))

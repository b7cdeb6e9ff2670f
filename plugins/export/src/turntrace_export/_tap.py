"""The span processor that feeds the output."""

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from ._output import Output


class Tap(SpanProcessor):
    """Hands one provider's spans to the output. Those of a host's provider are only recorded."""

    def __init__(self, output: Output, *, deliver: bool) -> None:
        self.is_on = True
        self._output, self._deliver = output, deliver

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        output = self._output
        if not output.is_running:
            output.run()
        scope = span.instrumentation_scope
        if scope and scope.name != "turntrace" and self.is_on:  # the core knows which of ours are open
            output.foreign[id(span)] = span

    def on_end(self, span: ReadableSpan) -> None:
        if self.is_on:
            self._output.take(span, self._deliver)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        if not self._output.is_closed:
            self._output.flush(min(timeout_millis / 1000, 10))
        return True

    def shutdown(self) -> None:
        self.force_flush(2000)

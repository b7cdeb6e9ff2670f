"""Where the app makes a model call, among the spans of other tracing."""

from typing import Any

from opentelemetry import trace
from turntrace import Span

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings")
_MODEL_KINDS = ("LLM", "EMBEDDING")


class CallSite:
    """The span that is current as a call begins. It may be another library's span for that same call."""

    def __init__(self) -> None:
        current: Any = trace.get_current_span()
        self._same_call = current if _is_model_call(current) else None
        self.around = (current.parent or trace.INVALID_SPAN_CONTEXT) if self._same_call else current.get_span_context()
        """The ids of the app's span around the call, which are invalid if there is none."""

    def start_turn(self, turn: Span) -> None:
        """A turn would outlast another library's span for its first call, so it starts beside that span."""
        if self._same_call:
            with trace.use_span(trace.NonRecordingSpan(self.around)):
                turn.start()
        else:
            turn.start()

    def mark_same_call(self, request: Span) -> None:
        """Our request is in its turn and not beneath the other library's span, so that span says what it repeats."""
        if self._same_call and request.on:
            span_id = trace.format_span_id(request.otel.get_span_context().span_id)
            self._same_call.set_attribute("turntrace.same_call_as", span_id)


def _is_model_call(span: trace.Span) -> bool:
    attributes = getattr(span, "attributes", None)
    if not attributes or "turntrace.type" in attributes or not span.is_recording():
        return False
    return (
        attributes.get("gen_ai.operation.name") in _MODEL_OPERATIONS
        or attributes.get("openinference.span.kind") in _MODEL_KINDS
        or "llm.request.type" in attributes
    )

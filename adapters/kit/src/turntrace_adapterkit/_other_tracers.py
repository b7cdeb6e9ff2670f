"""Inferring a turn where another library's span is around the same model call."""

from typing import Any

from opentelemetry import trace
from turntrace import Span

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")


def _model_call_around() -> Any:
    """The current span, if it is another library's span for the model call that we are about to trace."""
    span = trace.get_current_span()
    attributes = getattr(span, "attributes", None)
    if not attributes or "turntrace.type" in attributes or not span.is_recording():
        return None
    is_model_call = (
        attributes.get("gen_ai.operation.name") in _MODEL_OPERATIONS
        or attributes.get("openinference.span.kind") == "LLM"
        or "llm.request.type" in attributes
    )
    return span if is_model_call else None


def start_beside_model_call(turn: Span) -> None:
    """Start a turn where the model call was made. It would outlast another library's span for that call."""
    other = _model_call_around()
    if other is None:
        turn.start()
        return
    with trace.use_span(trace.NonRecordingSpan(other.parent or trace.INVALID_SPAN_CONTEXT)):
        turn.start()


def mark_as_same_call(request: Span) -> None:
    """Our request is in its turn and not beneath the other library's span, so that span has to say what it repeats."""
    if request.on and (other := _model_call_around()):
        other.set_attribute("turntrace.same_call_as", f"{request.otel.get_span_context().span_id:016x}")

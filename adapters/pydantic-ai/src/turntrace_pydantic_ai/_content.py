"""Messages in the shape of the GenAI conventions. Converting costs time, so ask `wants_content` first."""

import functools
from collections.abc import Sequence
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider
from pydantic_ai import InstrumentationSettings
from pydantic_ai.messages import ModelMessage
from turntrace import Span


def wants_content(span: Span) -> bool:
    return span.on and span.config.gate.capture_content


def as_messages(messages: Sequence[ModelMessage]) -> Any:
    return _converter().messages_to_otel_messages(list(messages))


@functools.cache
def _converter() -> InstrumentationSettings:
    return InstrumentationSettings(
        tracer_provider=NoOpTracerProvider(), meter_provider=NoOpMeterProvider(), include_binary_content=False
    )

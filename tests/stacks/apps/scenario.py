"""What every app here has in common. None of them imports turntrace.

An app that is given the argument `instrumented` also turns on its stack's usual OpenTelemetry instrumentation, with
that instrumentation's defaults, and sets a provider of its own.
"""

import atexit
import sys
import time

PROMPT = "What is the weather in Zanzibar?"
CITY, FORECAST, ANSWER = "Zanzibar", "a monsoon at 31 degrees", "Take a parasol."
TOOL_SECONDS = 0.3
INSTRUMENTED = "instrumented" in sys.argv
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
DESCRIPTION = "Get the weather in a city."


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    time.sleep(TOOL_SECONDS)
    return FORECAST


def set_provider():
    """At exit, it says how many spans it was given."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(memory))
    trace.set_tracer_provider(provider)

    @atexit.register
    def report():
        scopes = [span.instrumentation_scope.name for span in memory.get_finished_spans()]
        ours = scopes.count("turntrace")
        print(f"The app's provider got {ours} of turntrace's spans.")
        print(f"The app's provider got {len(scopes) - ours} of the stack's spans.")

    return provider

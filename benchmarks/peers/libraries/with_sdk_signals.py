"""The baseline with the metrics and log records that turntrace sends for the same turn, on the official exporters."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

from benchmarks import by_hand

from . import with_sdk

meters, loggers = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]), LoggerProvider()
loggers.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
meter, logger = meters.get_meter("by-hand"), loggers.get_logger("by-hand")

SECONDS = {"unit": "s", "explicit_bucket_boundaries_advisory": [0.01 * 2**step for step in range(14)]}
requests = meter.create_histogram("gen_ai.client.operation.duration", **SECONDS)
tools = meter.create_histogram("gen_ai.execute_tool.duration", **SECONDS)
agents = meter.create_histogram("gen_ai.invoke_agent.duration", **SECONDS)
tokens = meter.create_histogram(
    "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=[4**step for step in range(14)]
)
subagents = meter.create_counter("turntrace.subagent.execution.count")

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o"}
SUBAGENT = {
    "turntrace.subagent.name": "Explore",
    "turntrace.subagent.invocation_kind": "foreground",
    "turntrace.subagent.status": "completed",
}
ENDED = {**by_hand.SESSION, "turntrace.outcome": "completed"}
# Exemplars and log records point to a span.
INSIDE = trace.set_span_in_context(trace.NonRecordingSpan(trace.SpanContext(1, 1, False, trace.TraceFlags(1))))


def emit(name, attributes):
    logger.emit(context=INSIDE, event_name=name, body=name, attributes=attributes)


def turn(n):
    by_hand.turn(n)
    seconds = 1e-4 + n * 1e-9
    for _ in range(2):
        requests.record(seconds, CHAT, INSIDE)
        tokens.record(1000 + n % 5000, {**CHAT, "gen_ai.token.type": "input"}, INSIDE)
        tokens.record(80, {**CHAT, "gen_ai.token.type": "output"}, INSIDE)
    for name in "bash", "agent", "read":
        tools.record(seconds, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}, INSIDE)
    for name in "main", "Explore":
        agents.record(seconds, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}, INSIDE)
    subagents.add(1, SUBAGENT, INSIDE)

    ended = {**ENDED, "duration_ms": seconds * 1000}
    for event, name in ("PreToolUse", "lint"), ("PostToolUse", "format"):
        emit("turntrace.hook_call", {**ended, "hook_event": event, "hook_name": name, "tool.name": "bash"})
    about = {
        "gen_ai.agent.name": "Explore",
        "gen_ai.agent.id": "agent-1",
        "gen_ai.conversation.id": "session-1",
        "gen_ai.provider.name": "turntrace",
        "turntrace.subagent.id": "agent-1",
        "turntrace.subagent.is_built_in": False,
        "turntrace.subagent.depth": 0,
        "turntrace.usage.input_tokens": 1000 + n % 5000,
        "turntrace.usage.output_tokens": 80,
        "turntrace.usage.cost_usd": (1000 + n % 5000) * 2.5e-6,
    }
    emit("turntrace.subagent_execution", {**ended, **SUBAGENT, **about})


def flush():
    with_sdk.flush()
    meters.force_flush()
    loggers.force_flush()

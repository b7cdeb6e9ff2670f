"""Says why a file is not a trace."""

import re

from turntrace_analysis.formats.documents import OPENING, decode, skim
from turntrace_analysis.reading.files import File

_TELEMETRY = re.compile(
    rb'"(resourceSpans|batches|resourceLogs|resourceMetrics|scopeMetrics|instrumentationScope|hrTime)"'
)
_KNOWN_STRANGERS = {
    b'"resource_spans"': "its keys are in snake_case, and OTLP JSON has them in lowerCamelCase",
    b'"operationName"': "it is in Jaeger's own JSON; fetch the trace from Jaeger's /api/v3/traces/ID, which gives OTLP",
    b'"trace_state"': "it is what the Python SDK's ConsoleSpanExporter prints; export OTLP to `turntrace listen`",
    b'"localEndpoint"': "it is in Zipkin's JSON; export it as OTLP JSON",
    b'"traceEvents"': "it is a Chrome or Perfetto trace; open it in Perfetto",
}


def why_not_a_trace(file: File) -> str | None:
    """Judges by the file's beginning, so that a refusal is quick. An empty file, or one of logs alone, passes."""
    head = file.read(file.start, 4096)
    text = head.lstrip()
    if not text:
        return None
    if not re.match(OPENING.encode(), text):
        if b"\0" in head or re.search(rb"[\x01-\x08\x0e-\x1a]", head):
            return "it is binary, not JSON (to read OTLP protobuf, post it to `turntrace listen`)"
        first_line = text.splitlines()[0][:40].decode(errors="replace")
        return f"it is not JSON: it begins with {first_line!r}"
    data = next(file.blocks()).read()
    if skim(data) or data.strip() in (b"{}", b"[]"):
        return None
    for mark, cause in _KNOWN_STRANGERS.items():
        if mark in data:
            return cause
    if _TELEMETRY.search(data):
        return None
    try:
        decode(data)
    except ValueError as error:
        if "Expected `" not in str(error):
            return str(error)
    return 'it is JSON, but not OpenTelemetry\'s: there is no "resourceSpans" in it'

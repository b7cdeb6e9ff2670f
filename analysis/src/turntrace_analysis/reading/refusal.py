"""Says why a file is not a trace."""

import re

from turntrace_analysis.formats.documents import decode_all, skim
from turntrace_analysis.formats.refused import what_it_seems
from turntrace_analysis.formats.salvage import OPENING
from turntrace_analysis.reading.files import File

_HEAD_BYTES = 512 * 1024
_TELEMETRY = re.compile(rb'"(resourceSpans|batches|resourceLogs|resourceMetrics|resource_metrics|scopeMetrics)"')
_HOW = "To get a trace, use `turntrace run` or `turntrace listen`"


def why_not_a_trace(file: File) -> str | None:
    """Judges by the file's beginning, so that a refusal is quick. An empty file, or one of logs alone, passes."""
    head = file.read(file.start, _HEAD_BYTES)
    text = head.lstrip()
    if not text:
        return None
    if not re.match(OPENING.encode(), text):
        if re.search(rb"[\0-\x08\x0e-\x1a]", head[:4096]):
            return "it is binary, not JSON (to read OTLP protobuf, post it to `turntrace listen`)"
        if decode_all(head, lambda line, cause: None).spans:  # a console exporter's output among the program's own
            return None
        first_line = text.splitlines()[0][:40].decode(errors="replace")
        return f"it is not JSON: it begins with {first_line!r}. {_HOW}"
    data = next(file.blocks()).read()
    damage: list[str] = []
    if skim(data) or any(decode_all(data, lambda line, cause: damage.append(f"line {line + 1}: {cause}"))):
        return None
    if data.strip() in (b"{}", b"[]") or _TELEMETRY.search(data):
        return None
    if damage and ("Expected `" not in damage[0] or " - at `$" in damage[0]):
        return damage[0]
    return what_it_seems(head) or f'it is JSON, but not OpenTelemetry\'s: there is no "resourceSpans" in it. {_HOW}'

"""The body of an OTLP request as records, and those records as files."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from turntrace_export import RecordingFolder
from turntrace_export.files import Kind
from turntrace_export.otlp import LogRecord, Record, decode_json, json_lines, normalize, protobuf

_SNAKE_CASE = re.compile(rb'\s*\{\s*"resource_(spans|logs)"')


class Batch(NamedTuple):
    """One request's records, with ids in lower-case hex and enums as numbers."""

    spans: list[Record]
    logs: list[LogRecord]
    size: int
    """Of the body, unpacked."""
    rejected: int = 0
    """How many spans were left out, as they lack a trace id or a span id."""


def decode(signal: str, body: bytes, *, is_json: bool) -> Batch:
    """`signal` is "traces" or "logs". Raises ValueError."""
    spans: list[Record] = []
    logs: list[LogRecord] = []
    if is_json:
        # OTLP says to ignore unknown fields, but here that would drop every record without a word.
        if _SNAKE_CASE.match(body):
            raise ValueError("its keys must be in camel case, such as resourceSpans")
        for request in decode_json(body):
            spans += request.spans()
            logs += request.logs()
    elif signal == "traces":
        spans = protobuf.decode_spans(body)
    else:
        logs = protobuf.decode_logs(body)
    for span in spans:
        normalize(span)
    for log in logs:
        normalize(log)
    whole = [span for span in spans if span.trace_id and span.span_id]
    return Batch(whole, logs, len(body), len(spans) - len(whole))


class Store:
    """Writes received records to the recording folder: spans and log records each in files of their own."""

    def __init__(
        self, folder: str | os.PathLike[str], max_gb: float, warn: Callable[[str], None], run_id: str = ""
    ) -> None:
        self._spans, self._logs = (
            RecordingFolder(folder, max_gb, notify=lambda _, text: warn(text), kind=kind, run_id=run_id, received=True)
            for kind in (Kind.SPANS, Kind.LOGS)
        )
        self.path = self._spans.path

    def write(self, spans: Sequence[Record], logs: Sequence[LogRecord] = ()) -> None:
        """Raises OSError."""
        for records, folder in (spans, self._spans), (logs, self._logs):
            for line in json_lines(records, folder.file_bytes // 2):
                folder.append(line.data)

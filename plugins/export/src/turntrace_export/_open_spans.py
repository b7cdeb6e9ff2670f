"""The side file, which notes the spans that are still open, so that a killed process leaves its turn behind."""

import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span
from turntrace import Config, reraise_interruption

from ._folder import RecordingFolder
from ._outgoing import Screen
from ._threads import yield_gil
from .otlp import Record, side_file

_MANY = 512  # from here on, the GIL is handed over meanwhile, and notes come less often


class OpenSpans:
    def __init__(self) -> None:
        self.foreign: weakref.WeakValueDictionary[int, Span] = weakref.WeakValueDictionary()
        """Other libraries' spans, by identity. The core knows which of ours are open."""
        self._file: RecordingFolder | None = None
        self._has_note = False
        self._next_at = 0.0

    def move_to(self, file: RecordingFolder | None) -> None:
        self.note([])
        self._file, self._has_note = file, False

    def open_foreign(self) -> list[Span]:
        return [span for held in self.foreign.valuerefs() if (span := held()) and span.end_time is None]

    def is_due(self, config: Config) -> bool:
        return time.monotonic() >= self._next_at or len(config.open_spans()) + len(self.foreign) < _MANY

    def gather(self, config: Config, screen: Screen) -> list[Record]:
        began = time.thread_time()
        gathered = []
        for number, (span, pending) in enumerate(self._all(config) if self._file else (), 1):
            if number % _MANY == 0:
                yield_gil()
            try:
                if isinstance(span, ReadableSpan) and span.context.trace_flags.sampled:
                    record = screen.span(span, pending)
                    record.end_time_unix_nano = None
                    gathered.append(record)
            except Exception as error:  # it is changing under us, and is noted next time
                reraise_interruption(error)
        # With thousands open, this takes a twentieth of the time at most.
        self._next_at = max(self._next_at, time.monotonic() + min(20 * (time.thread_time() - began), 5))
        return gathered

    def note(self, spans: list[Record]) -> None:
        if self._file and (spans or self._has_note):
            try:
                if spans:
                    self._file.replace(_with_pauses(side_file(spans)))
                else:
                    self._file.remove()
                self._has_note = bool(spans)
            except OSError as error:  # nothing is lost yet
                reraise_interruption(error)

    def _all(self, config: Config) -> Iterator[tuple[object, Mapping[str, Any] | None]]:
        for ours in config.open_spans():
            yield ours.otel, ours.attributes
        for foreign in self.open_foreign():
            yield foreign, None


def _with_pauses(parts: Iterator[bytes]) -> Iterator[bytes]:
    for part in parts:
        yield part
        if len(part) > 2**16:
            yield_gil()

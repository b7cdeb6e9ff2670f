"""Ended spans to a recording."""

from collections import deque

from turntrace import reraise_interruption

from ._folder import RecordingFolder
from ._losses import Losses, cannot_write
from ._threads import yield_gil
from .otlp import Line, Record, json_lines

_BACKLOG_BYTES = 2**20
_WRITE_BYTES = 2**20


class Recorder:
    """One thread at a time may `add`, while another may `write`."""

    max_load = 8

    def __init__(self, folder: RecordingFolder, losses: Losses) -> None:
        self._folder, self._losses = folder, losses
        self._lines: deque[Line] = deque()
        self._bytes_in = self._bytes_out = 0  # one counter for each of the two threads

    @property
    def load(self) -> float:
        """The backlog, as a share of what may wait for the timer."""
        return (self._bytes_in - self._bytes_out) / _BACKLOG_BYTES

    def add(self, spans: list[Record]) -> None:
        # Encoded now, so that only bytes wait, of a known size and unseen by the garbage collector.
        for line in json_lines(spans, self._folder.file_bytes // 2):
            self._lines.append(line)
            self._bytes_in += len(line.data)

    def write(self) -> None:
        # Several lines a write, since after each system call this thread queues for the GIL again.
        limit = min(self._folder.file_bytes, _WRITE_BYTES)
        chunk: list[Line] = []
        size = 0
        for _ in range(len(self._lines)):
            if chunk and size + len(self._lines[0].data) > limit:
                self._append(chunk)
                chunk, size = [], 0
                yield_gil()
            chunk.append(self._lines.popleft())
            size += len(chunk[-1].data)
        if chunk:
            self._append(chunk)

    def _append(self, chunk: list[Line]) -> None:
        data = b"".join(line.data for line in chunk)
        try:
            try:
                self._folder.append(data)
            except OSError as error:
                reraise_interruption(error)  # a flush writes on the agent's thread, and a TimeoutError is an OSError
                self._losses.add(sum(line.records for line in chunk), cannot_write(self._folder.path, error))
        except BaseException:
            self._lines.extendleft(reversed(chunk))  # a reader takes a span that was written twice for one
            raise
        self._bytes_out += len(data)

"""Ended spans to a recording, and open ones to its side file."""

import os
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

import orjson

from ._encode import Encoded, encode, lines, resource_spans
from ._folder import RecordingFolder
from ._losses import Losses, cannot_write
from ._outgoing import Outgoing

_BACKLOG_BYTES = 2**20
_WRITE_BYTES = 2**20
NOTE_PART = 512  # the open spans that are noted without handing over the GIL


def let_go() -> None:
    """Hand over the GIL. A quick system call does not, and only restarts the wait of a thread that wants it."""
    time.sleep(0.0001)


class Recorder:
    overload = 8

    def __init__(self, folder: RecordingFolder, losses: Losses, side: RecordingFolder) -> None:
        self._side = side
        self.folder = folder
        self._losses = losses
        self._pending: deque[Encoded] = deque()
        self._has_note = False
        self.load = 0.0  # the backlog, as a share of what should wait for the timer

    def add(self, span: Outgoing) -> None:
        encoded = encode(span)  # now, so that only bytes wait for the timer
        self._pending.append(encoded)
        self.load += len(encoded[1]) / _BACKLOG_BYTES

    def write(self) -> None:
        self.load = 0.0
        spans = (self._pending.popleft() for _ in range(len(self._pending)))
        # Several lines a write, since after each system call this thread queues for the GIL again.
        chunk: list[bytes] = []
        size = count = 0
        for line, in_line in lines(spans, self.folder.file_bytes):
            if chunk and size + len(line) > min(self.folder.file_bytes, _WRITE_BYTES):
                self._append(chunk, count)
                chunk, size, count = [], 0, 0
                let_go()
            chunk.append(line)
            size, count = size + len(line), count + in_line
        if chunk:
            self._append(chunk, count)

    def note(self, spans: Sequence[Encoded]) -> None:
        if spans or self._has_note:
            with suppress(OSError):  # nothing is lost yet
                self._side.replace(_side_file(spans)) if spans else self._side.remove()
                self._has_note = bool(spans)

    def _append(self, chunk: list[bytes], count: int) -> None:
        try:
            self.folder.append(b"".join(chunk))
        except OSError as error:
            self._losses.add(count, cannot_write(self.folder.path, error))


def _side_file(spans: Sequence[Encoded]) -> Iterator[bytes]:
    head = {"pid": os.getpid(), "host": socket.gethostname(), "notedUnixNano": str(time.time_ns())}
    yield orjson.dumps(head)[:-1] + b',"resourceSpans":['
    for start in range(0, len(spans), NOTE_PART):
        let_go()
        yield (b"," if start else b"") + resource_spans(spans[start : start + NOTE_PART])
    yield b"]}\n"

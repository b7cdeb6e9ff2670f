"""Spans to an OTLP endpoint. What has to wait does so on disk, in files that `send` can finish."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from ._decode import decode
from ._encode import encode, lines
from ._endpoint import Endpoint
from ._folder import RecordingFolder
from ._losses import Losses, cannot_write
from ._outgoing import Outgoing
from ._recorder import let_go

PATIENCE_SECONDS = 1.5  # how long a flush waits for one answer
_RETRY_SECONDS = 3
_FILE_SPANS = 2048
_READ_BYTES = 200_000
_CHARS_PER_WEIGHT = 4096


@dataclass
class _Flight:
    """The batch that the endpoint is being offered."""

    spans: list[Outgoing]
    since: float
    place: float  # how many spans had left the queue before it
    copies: set[Path] | None = None


class Delivery:
    """`keep_sending` has a thread of its own, the only one that touches the network."""

    overload = 2

    def __init__(
        self, endpoint: Endpoint, folder: RecordingFolder, losses: Losses, warn_once: Callable[[str, str], None]
    ) -> None:
        self.endpoint = endpoint
        self.is_taken: bool | None = None  # whether the latest batch was
        self._folder, self._losses, self._warn_once = folder, losses, warn_once
        self._batch_size = _size("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512)
        self._queue_size = _size("OTEL_BSP_MAX_QUEUE_SIZE", 2048)
        self._lock = threading.RLock()
        self._wake: SimpleQueue[bool] = SimpleQueue()
        self._queue: deque[tuple[Outgoing, int]] = deque()
        self._weight_in = self._weight_out = 0  # two counters, since `add` takes no lock
        self._files: deque[tuple[Path, int]] = deque()  # each with the offset up to which it was delivered
        self._flight: _Flight | None = None
        self._spans_in_file = self._dequeued = self._due = self._refusals = 0
        self._retry_at = 0.0
        self._problem = ""  # with the disk

    @property
    def load(self) -> float:
        return (self._weight_in - self._weight_out) / self._queue_size

    def add(self, span: Outgoing) -> None:
        weight = _weight(span)
        self._queue.append((span, weight))
        self._weight_in += weight
        if 0 <= self._weight_in - self._weight_out - self._batch_size < weight:  # this span fills a batch
            self._wake.put(True)

    def write(self, *, is_tick: bool = False, everything: bool = False) -> None:
        """Put on disk what was already waiting at the last tick, and what does not fit the queue."""
        with self._lock:
            due = self._dequeued + len(self._queue) if everything else self._due if is_tick else 0
            flight = self._flight
            if flight and flight.copies is None and flight.place < due:
                flight.copies = self._write_apart(flight.spans)
            if self.load >= 1:
                due = self._dequeued + len(self._queue)
            if due > self._dequeued:
                self._spill(self._dequeue(due - self._dequeued))
            if is_tick:
                self._due = self._dequeued + len(self._queue)
        if self._wake.empty() and self._has_work():
            self._wake.put(True)

    def flush(self, seconds: float) -> None:
        """Wait while the endpoint keeps taking spans; then put the rest on disk."""
        deadline, refusals = time.monotonic() + seconds, self._refusals
        patience = PATIENCE_SECONDS / (5 if self.is_taken is False else 1)
        self._retry_at = 0
        self._wake.put(True)
        while self._has_work() and refusals == self._refusals and (now := time.monotonic()) < deadline:
            if (flight := self._flight) and now - flight.since > patience:
                break
            time.sleep(0.002)
        self.write(everything=True)
        if self._has_work():
            is_stuck = self.is_taken is False or time.monotonic() < deadline
            self._tell(self.endpoint.reason if is_stuck else "they came faster than it took them")

    def stop(self) -> None:
        self._wake.put(False)

    def give_up(self) -> None:
        """After a flush, count as lost what the disk would not take: the process may end now."""
        if not self._problem:
            return
        with self._lock:
            count = len(self._dequeue(len(self._queue)))
            if self._flight and self._flight.copies is None and self._flight.place < self._dequeued:
                count, self._flight.copies = count + len(self._flight.spans), set()
            if count:
                self._losses.add(count, self._problem)

    def keep_sending(self) -> None:
        while self._wake.get():
            if self._has_work():
                with suppress(Exception):  # the first export meets it again, and gives the reason
                    self.endpoint.connect()  # here, so that its time is not held against the endpoint
            while time.monotonic() >= self._retry_at and (self._send_queued() or self._send_file()):
                pass

    def _has_work(self) -> bool:
        with self._lock:
            return bool(self._queue or self._flight or self._files or self._folder.current)

    def _send_queued(self) -> bool:
        with self._lock:
            if not self._queue:
                return False
            place = self._dequeued
            flight = self._flight = _Flight(self._dequeue(len(self._queue), self._batch_size), time.monotonic(), place)
        left = self.endpoint.post(flight.spans)
        with self._lock:
            if len(left) < len(flight.spans):
                self._set_aside(left)
                for path in flight.copies or ():
                    _remove(path)
            elif flight.copies is None:
                self._spill(left)
            else:
                self._files.extend((path, 0) for path in flight.copies)
            self._flight = None
        self._conclude(len(flight.spans), len(left))
        return True

    def _send_file(self) -> bool:
        with self._lock:
            if not self._files:
                self._seal()
            if not self._files:
                return False
            path, offset = self._files.popleft()
            flight = self._flight = _Flight([], time.monotonic(), float("inf"))
        try:
            with path.open("rb") as file:
                file.seek(offset)
                for line in file.readlines(_READ_BYTES):
                    flight.spans += decode(line)
                end, is_last = file.tell(), not file.read(1)
        except (OSError, ValueError):  # `send` has taken it, or will say what is wrong with it
            self._flight = None
            return True
        left = self.endpoint.post(flight.spans) if flight.spans else []
        with self._lock:
            if left and len(left) == len(flight.spans):
                self._files.append((path, offset))
            else:
                self._set_aside(left)
                if is_last:
                    _remove(path)
                else:
                    self._files.appendleft((path, end))
            self._flight = None
        self._conclude(len(flight.spans), len(left))
        return True

    def _conclude(self, offered: int, left: int) -> None:
        self.is_taken = not left or left < offered
        if not self.is_taken:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        if left:
            self._tell(self.endpoint.reason)
        self._refusals += not self.is_taken

    def _dequeue(self, count: int, weight: float = float("inf")) -> list[Outgoing]:
        spans: list[Outgoing] = []
        limit = self._weight_out + weight
        while self._queue and len(spans) < count and self._weight_out < limit:
            span, span_weight = self._queue.popleft()
            spans.append(span)
            self._weight_out += span_weight
        self._dequeued += len(spans)
        return spans

    def _spill(self, spans: list[Outgoing]) -> None:
        written, before = 0, None
        try:
            for line, count in lines(map(encode, spans), self._folder.file_bytes):
                before = self._folder.current
                if self._folder.append(line) != before and before:
                    self._files.append((before, 0))
                written, self._problem = written + count, ""
                let_go()
                self._spans_in_file += count
                if self._spans_in_file >= _FILE_SPANS:
                    self._seal()
        except OSError as error:
            if before and not self._folder.current:
                self._files.append((before, 0))
            self._problem = cannot_write(self._folder.path, error)
            # Without a disk, the endpoint can still take what fits the queue.
            rest = spans[written:]
            while rest and self.load < 1:
                self._queue.appendleft((rest[-1], weight := _weight(rest.pop())))
                self._dequeued -= 1
                self._weight_out -= weight
            if rest:
                self._losses.add(len(rest), self._problem)

    def _seal(self) -> None:
        if self._folder.current:
            self._files.append((self._folder.current, 0))
        self._folder.rotate()
        self._spans_in_file = 0

    def _write_apart(self, spans: list[Outgoing]) -> set[Path] | None:
        """Write files that hold only these spans, and are not waiting to be sent."""
        self._seal()
        paths = set()
        try:
            for line, _ in lines(map(encode, spans), self._folder.file_bytes):
                paths.add(self._folder.append(line))
        except OSError as error:
            self._problem = cannot_write(self._folder.path, error)
            for path in paths:
                _remove(path)
            return None
        finally:
            self._folder.rotate()
        return paths

    def _set_aside(self, refused: list[Outgoing]) -> None:
        """Spans that a working endpoint refuses one by one are left for `send`."""
        if refused and self._write_apart(refused) is None:
            self._losses.add(len(refused), self._problem)

    def _tell(self, reason: str) -> None:
        if not self._problem:  # otherwise the message is that of the losses
            self._warn_once(
                "unsent",
                f"turntrace: the OTLP endpoint has not taken all spans ({reason}); "
                f"they are kept on disk, and `turntrace send --dir {self._folder.path}` delivers those still unsent",
            )


def _weight(span: Outgoing) -> int:
    """A span with long texts counts as several, so that the queue and the batch are bounded in bytes too."""
    return 1 + sum([len(value) for value in span.attributes.values() if isinstance(value, str)]) // _CHARS_PER_WEIGHT


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _size(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() and int(text) else default

"""Spans to an OTLP endpoint. They wait in memory for a moment, and after that on disk."""

import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack
from turntrace import Wakeup, report_failure, start_native_thread, warn_once

from ._backlog import Backlog, Position, read_batch, remove
from ._endpoint import Endpoint, Receipt
from ._losses import Losses
from ._threads import RLock, holding
from ._variables import positive_number
from .otlp import Record

PATIENCE_SECONDS = 1.5  # how long a flush waits for one answer
_BYTES_PER_WEIGHT = 4096


class _Bundle(NamedTuple):
    """Spans that were handed over together."""

    spans: list[Record]
    weight: int
    since: float


@dataclass
class _Flight:
    """The batch from the queue that the endpoint is being offered."""

    spans: list[Record]
    since: float
    """When the oldest of them was handed over."""
    copies: list[Path] | None = None


class Delivery:
    """One thread at a time may `add`. The network is touched only by a thread of the delivery's own."""

    max_load = 2

    def __init__(self, endpoint: Endpoint, backlog: Backlog, losses: Losses) -> None:
        self.endpoint = endpoint
        self.is_taken: bool | None = None
        """Whether the endpoint took any of the latest batch."""
        self._backlog, self._losses = backlog, losses
        self._batch_size = positive_number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512)
        self._queue_size = positive_number("OTEL_BSP_MAX_QUEUE_SIZE", 2048)
        self._queue: deque[_Bundle] = deque()
        self._weight_in = self._weight_out = 0  # two counters, since `add` takes no lock
        self._flight: _Flight | None = None
        self._last_tick = 0.0
        self._send_up_to = 0.0  # what was handed over later waits for a full batch: each request is dear
        self._lock = RLock()
        self._wake = Wakeup()
        self._is_running = self._is_sending = False

    @property
    def load(self) -> float:
        """The queue, as a share of what may wait in memory."""
        return (self._weight_in - self._weight_out) / self._queue_size

    def start(self) -> None:
        self._is_running = True
        start_native_thread(self._keep_sending)

    def stop(self) -> None:
        self._is_running = False
        self._wake.set()

    def add(self, spans: list[Record]) -> None:
        for bundle in self._bundles(spans, time.monotonic()):
            self._queue.append(bundle)
            self._weight_in += bundle.weight
        if self._has_a_full_batch():
            self._wake.set()

    def write(self, *, is_tick: bool = False, everything: bool = False) -> None:
        """Put on disk what was already waiting at the last tick, and what does not fit the queue."""
        with holding(self._lock) as is_ours:
            if not is_ours:
                return
            now = time.monotonic()
            due = now if everything else self._last_tick if is_tick else 0
            if (flight := self._flight) and flight.copies is None and flight.since <= due:
                flight.copies = self._backlog.copy(flight.spans)
            self._spill(now if self.load >= 1 else due)
            if is_tick:
                self._last_tick = now
        if self._queue or self._backlog:
            self._send_all()

    def flush(self, seconds: float) -> None:
        """Wait while the endpoint keeps taking spans. Then put the rest on disk, also if Ctrl-C cuts the wait short."""
        deadline = time.monotonic() + seconds
        try:
            self._wait(deadline)
        finally:
            self.write(everything=True)
            if self._has_work():
                is_stuck = not self.is_taken or time.monotonic() < deadline
                self._tell(self.endpoint.reason if is_stuck else "they came faster than it took them")

    def give_up(self) -> None:
        """After a flush, count as lost what is neither delivered nor on disk: the process may end now."""
        with holding(self._lock):
            spans = self._dequeue(float("inf"), float("inf")) if self._backlog.problem else []
            if (flight := self._flight) and flight.copies is None and self._backlog.problem:
                spans, flight.copies = spans + flight.spans, []
            self._lose(spans)

    def _wait(self, deadline: float) -> None:
        endpoint = self.endpoint
        patience = PATIENCE_SECONDS / (5 if self.is_taken is False else 1)
        # A single failure may be a connection that had gone stale, so it is worth one more attempt.
        max_failures = max(endpoint.failures, 1)
        endpoint.skip_backoff()
        while self._has_work() and endpoint.failures <= max_failures and (now := time.monotonic()) < deadline:
            if endpoint.seconds_waiting > patience or endpoint.retry_at - now > patience:
                break
            self._send_all()
            time.sleep(0.002)

    def _send_all(self) -> None:
        self._send_up_to = time.monotonic()
        self._wake.set()

    def _has_a_full_batch(self) -> bool:
        return self._weight_in - self._weight_out >= self._batch_size

    def _has_work(self) -> bool:
        # No lock is taken, as a disk may hang. Spans move only while `_is_sending`, or from the queue to the backlog.
        return bool(self._is_sending or self._queue or self._backlog or self._is_sending)

    def _keep_sending(self) -> None:
        while self._is_running:
            pause = self.endpoint.retry_at - time.monotonic()
            self._wake.wait(pause if pause > 0 else None)
            self._is_sending = bool(self._queue or self._backlog)
            try:
                if self._is_sending:
                    self.endpoint.load()  # first, or a batch would be copied to disk meanwhile
                    while time.monotonic() >= self.endpoint.retry_at and (self._send_queued() or self._send_file()):
                        pass
            except Exception as error:
                report_failure("the delivery of spans", error)
            finally:
                self._flight, self._is_sending = None, False

    def _send_queued(self) -> bool:
        with self._lock:
            if not self._queue:
                return False
            since = self._queue[0].since
            if since > self._send_up_to and not self._has_a_full_batch():
                return False
            flight = self._flight = _Flight(self._dequeue(float("inf"), self._batch_size), since)
        receipt = self._offer(flight.spans)
        with self._lock:
            if flight.copies and len(receipt.to_retry) == len(flight.spans):
                self._backlog.waiting += map(Position, flight.copies)
            else:
                self._settle(receipt, flight.since)
                remove(flight.copies or ())
            self._flight = None
        self._conclude(receipt)
        return True

    def _send_file(self) -> bool:
        with self._lock:
            if not (position := self._backlog.next_file()):
                return False
        try:
            spans, rest = read_batch(position)
        except OSError, ValueError:  # `send` has taken it, or will say what is wrong with it
            return True
        receipt = self._offer(spans)
        with self._lock:
            if spans and len(receipt.to_retry) == len(spans):
                self._backlog.waiting.append(position)
            else:
                self._settle(receipt, time.monotonic())
                if rest:
                    self._backlog.waiting.appendleft(rest)
                else:
                    remove([position.path])
        self._conclude(receipt)
        return True

    def _offer(self, spans: list[Record]) -> Receipt[Record]:
        return self.endpoint.offer(spans, self.endpoint.load().encode_spans, max_records=self._batch_size)

    def _settle(self, receipt: Receipt[Record], since: float) -> None:
        """Keep whatever the endpoint did not take."""
        self._requeue(self._backlog.add(receipt.to_retry), since)
        self._lose(self._backlog.leave_for_send(receipt.refused))
        if receipt.rejected:
            is_kept = not self._backlog.record(receipt.partly_rejected)
            self._losses.add_rejected(receipt.rejected, receipt.rejection, self._backlog.path if is_kept else None)

    def _conclude(self, receipt: Receipt[Record]) -> None:
        self.is_taken = bool(receipt.taken or receipt.partly_rejected)
        # One failure that the next attempt makes good is not worth a message.
        if receipt.refused or self.endpoint.failures > 1:
            self._tell(self.endpoint.reason)

    def _spill(self, due: float) -> None:
        if self._queue and (since := self._queue[0].since) <= due:
            self._requeue(self._backlog.add(self._dequeue(due, float("inf"))), since)

    def _dequeue(self, due: float, max_weight: float) -> list[Record]:
        """The oldest bundles that were handed over by `due`, up to about `max_weight`."""
        spans: list[Record] = []
        weight = 0
        while self._queue and self._queue[0].since <= due:
            if spans and weight + self._queue[0].weight > max_weight:
                break
            bundle = self._queue.popleft()
            spans += bundle.spans
            weight += bundle.weight
        self._weight_out += weight
        return spans

    def _requeue(self, spans: list[Record], since: float) -> None:
        """Without a disk, the endpoint can still take what fits the queue."""
        for bundle in reversed(self._bundles(spans, since)):
            if self.load < 1:
                self._queue.appendleft(bundle)
                self._weight_out -= bundle.weight
            else:
                self._lose(bundle.spans)

    def _bundles(self, spans: list[Record], since: float) -> list[_Bundle]:
        """Long texts count as several spans, so that the queue and the batch are bounded in bytes too."""
        if not spans:
            return []
        size = len(msgpack.encode([(span.attributes, span.events) for span in spans]))
        weight = max(len(spans), size // _BYTES_PER_WEIGHT)
        if weight <= self._batch_size or len(spans) == 1:
            return [_Bundle(spans, weight, since)]
        half = len(spans) // 2
        return self._bundles(spans[:half], since) + self._bundles(spans[half:], since)

    def _lose(self, spans: list[Record]) -> None:
        if spans:
            self._losses.add(len(spans), self._backlog.problem)

    def _tell(self, reason: str) -> None:
        if not self._backlog.problem:  # otherwise the message is that of the losses
            warn_once(
                "unsent",
                f"turntrace: the OTLP endpoint has not taken all spans ({reason}); they are kept on disk, "
                f"and `turntrace send --dir {self._backlog.path}` delivers those still unsent",
            )

"""Sending metrics and log records over OTLP. They are not kept on disk, and nobody waits long for them."""

import os
import time
from typing import Any

from turntrace import Wakeup, report_failure, start_native_thread, warn_once

from ._delivery import PATIENCE_SECONDS
from ._endpoint import Endpoint, Receipt
from ._output import Output
from ._threads import Lock


class SignalSender:
    """A thread that calls `send` at each interval, when it is woken, and for a flush. It starts when it is needed."""

    def __init__(self, endpoint: Endpoint, output: Output, interval_seconds: float) -> None:
        self.endpoint, self.output = endpoint, output
        self._interval = interval_seconds
        self._is_stopped = False
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        """Begin anew, as a forked child does: what the parent had gathered stays the parent's."""
        self.is_running = False
        self.wake = Wakeup()
        self._starter = Lock()
        self._flushes_asked = self._flushes_done = 0

    def send(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        if self._starter.acquire(blocking=False):
            self.is_running = start_native_thread(self._keep_sending)

    def stop(self) -> None:
        """Send once more, and end the thread."""
        self.begin_flush()
        self._is_stopped = True
        self.wake.set()

    def begin_flush(self) -> None:
        if self.is_running and not self._is_stopped:
            self._flushes_asked += 1
            self.endpoint.skip_backoff()
            self.wake.set()

    def wait(self, deadline: float) -> bool:
        while self._flushes_done < self._flushes_asked and time.monotonic() < deadline:
            if self.endpoint.seconds_waiting > PATIENCE_SECONDS:
                break
            time.sleep(0.002)
        return self._flushes_done == self._flushes_asked

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        if self.output.is_closed:
            return True
        self.begin_flush()
        return self.wait(time.monotonic() + timeout_millis / 1000)

    def report(self, receipt: Receipt[Any]) -> None:
        signal, delivery = self.endpoint.variables.signal, self.output.delivery
        if receipt.rejected:
            warn_once("signals", f"turntrace: the OTLP endpoint rejected some {signal} ({receipt.rejection})")
        # An endpoint that takes no spans either has its one message already.
        elif (receipt.refused or receipt.to_retry) and (not delivery or delivery.is_taken):
            warn_once(
                "signals",
                f"turntrace: the OTLP endpoint did not take {signal} ({self.endpoint.reason}); if it takes only "
                "traces, set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT in place of OTEL_EXPORTER_OTLP_ENDPOINT",
            )

    def _keep_sending(self) -> None:
        is_last = False
        while not is_last:
            pause = self.endpoint.retry_at - time.monotonic()
            self.wake.wait(pause if pause > 0 else self._interval)
            asked, is_last = self._flushes_asked, self._is_stopped
            try:
                if time.monotonic() >= self.endpoint.retry_at:
                    self.send()
            except Exception as error:
                report_failure(f"sending {self.endpoint.variables.signal}", error)
            self._flushes_done = asked

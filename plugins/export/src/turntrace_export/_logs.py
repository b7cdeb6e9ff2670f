"""Our logger provider, whose records pass the privacy gate and go to an OTLP endpoint."""

import importlib
import importlib.util
from collections import deque
from typing import Any

from turntrace import report_failure, warn_once

from ._endpoint import Endpoint
from ._output import Output
from ._signals import SignalSender
from ._threads import yield_gil
from ._variables import positive_number
from .otlp import LogRecord

_NAME = "logs" if importlib.util.find_spec("opentelemetry.logs") else "_logs"  # renamed in 1.46
_sdk = importlib.import_module(f"opentelemetry.sdk.{_NAME}")


class LogSender(SignalSender):
    def __init__(self, endpoint: Endpoint, output: Output) -> None:
        self._batch_size = positive_number("OTEL_BLRP_MAX_EXPORT_BATCH_SIZE", 512)
        self._queue_size = positive_number("OTEL_BLRP_MAX_QUEUE_SIZE", 8192)
        super().__init__(endpoint, output, positive_number("OTEL_BLRP_SCHEDULE_DELAY", 1000) / 1000)
        self.provider = _sdk.LoggerProvider(shutdown_on_exit=False)
        self.provider.add_log_record_processor(_Processor(self))

    def reset(self) -> None:
        super().reset()
        self._queue: deque[LogRecord] = deque()

    def take(self, emitted: Any) -> None:
        if not self.is_running:
            self.start()
        if len(self._queue) >= self._queue_size:
            if not self.endpoint.failures and (not self.output.delivery or self.output.delivery.is_taken):
                warn_once("signals", "turntrace: log records come faster than they can be sent; some are dropped")
            return
        self._queue.append(self.output.screen.log(emitted))
        if len(self._queue) % self._batch_size == 0:
            self.wake.set()
            yield_gil()

    def send(self) -> None:
        for _ in range(0, len(self._queue), self._batch_size):
            batch = [self._queue.popleft() for _ in range(min(self._batch_size, len(self._queue)))]
            receipt = self.endpoint.offer(batch, self.endpoint.load().encode_logs, max_records=self._batch_size)
            self.report(receipt)
            if receipt.to_retry:
                self._queue.extendleft(reversed(receipt.to_retry))
                return


class _Processor(_sdk.LogRecordProcessor):  # type: ignore[name-defined, misc]
    def __init__(self, sender: LogSender) -> None:
        self._sender = sender

    def on_emit(self, log_record: Any) -> None:
        try:
            self._sender.take(log_record)
        except Exception as error:
            report_failure("sending a log record", error)

    def force_flush(self, timeout_millis: int = 10_000) -> bool:
        return self._sender.force_flush(timeout_millis)

    def shutdown(self) -> None:
        self.force_flush()

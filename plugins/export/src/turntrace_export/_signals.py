"""Metrics and log records over OTLP. They are not kept on disk, and nobody waits long for them."""

import copy
import importlib
import importlib.util
import os
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from ._delivery import PATIENCE_SECONDS
from ._endpoint import Endpoint
from ._output import Output, start_thread

_ERROR = 17


class Courier:
    """Stands in for the exporter, and flushes on a thread of its own: the SDK's flush waits for the network."""

    flush: Callable[[], object]

    def __init__(self, signal: str, output: Output) -> None:
        self.endpoint = Endpoint(signal)
        self._signal, self._output = signal, output
        self._pid = 0
        self._start()

    def export(self, data: Any, *_: object, **__: object) -> None:
        if self.endpoint.export(data):
            return
        delivery = self._output.delivery
        if not delivery or delivery.is_taken:  # an endpoint that is down has its one message already
            self._output.config.warn_once(
                "signals",
                f"turntrace: the OTLP endpoint did not take {self._signal} ({self.endpoint.reason}); if it takes "
                "only traces, set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT in place of OTEL_EXPORTER_OTLP_ENDPOINT",
            )

    def begin_flush(self) -> None:
        self._start()
        if self._done == self._asked:
            self._since = time.monotonic()
        self._asked += 1
        self._wake.put(None)

    def wait(self, deadline: float) -> bool:
        while self._done < self._asked and time.monotonic() < min(deadline, self._since + PATIENCE_SECONDS):
            time.sleep(0.002)
        return self._done == self._asked

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        if self._output.is_closed:
            return True
        self.begin_flush()
        return self.wait(time.monotonic() + timeout_millis / 1000)

    def shutdown(self, *_: object, **__: object) -> None:
        pass

    def _start(self) -> None:
        if self._pid != os.getpid():
            self._pid, self._asked, self._done, self._since = os.getpid(), 0, 0, 0.0
            self._wake: SimpleQueue[None] = SimpleQueue()
            start_thread(self._signal, self._keep_flushing)

    def _keep_flushing(self) -> None:
        while True:
            self._wake.get()
            if (asked := self._asked) > self._done:
                with suppress(Exception):
                    self.flush()
                self._done = asked


def build(signal: str, output: Output) -> tuple[Courier, Any]:
    courier = Courier(signal, output)
    provider, make_global = (_meter_provider if signal == "metrics" else _logger_provider)(courier, output)
    courier.flush, provider.force_flush = provider.force_flush, courier.force_flush
    if output.config.settings["global_providers"]:
        make_global(provider)
    return courier, provider


def _meter_provider(courier: Courier, output: Output) -> tuple[Any, Callable[[Any], None]]:
    from opentelemetry import metrics
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    # The reader takes its temporality from a real exporter, so a second one lends it that.
    exporter = courier.endpoint.new_exporter()
    exporter.export = courier.export
    return MeterProvider([PeriodicExportingMetricReader(exporter)], shutdown_on_exit=False), metrics.set_meter_provider


def _logger_provider(courier: Courier, output: Output) -> tuple[Any, Callable[[Any], None]]:
    name = "logs" if importlib.util.find_spec("opentelemetry.logs") else "_logs"  # renamed in 1.46
    api, sdk, export = (
        importlib.import_module(f"opentelemetry.{module}") for module in (name, f"sdk.{name}", f"sdk.{name}.export")
    )

    class Screening(export.BatchLogRecordProcessor):  # type: ignore[name-defined, misc]
        def on_emit(self, emitted: Any) -> None:
            super().on_emit(_screened(emitted, output))

    provider = sdk.LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(Screening(courier))
    return provider, api.set_logger_provider


def _screened(emitted: Any, output: Output) -> Any:
    gate = output.config.gate
    emitted = copy.copy(emitted)  # the record itself may be on its way to other processors
    record = emitted.log_record = copy.copy(emitted.log_record)
    record.attributes = gate.attributes(dict(record.attributes or {}))
    if not (emitted.instrumentation_scope and emitted.instrumentation_scope.name == "turntrace"):
        # A body is free text, so it counts as content, or as an error's message.
        is_error = isinstance(record.body, str) and record.severity_number and record.severity_number.value >= _ERROR
        key = "exception.message" if is_error else "content"
        record.body = gate.attributes({key: record.body}).get(key)
    record.event_name = record.event_name and str(gate.mend(record.event_name))
    record.severity_text = record.severity_text and str(gate.mend(record.severity_text))
    return emitted

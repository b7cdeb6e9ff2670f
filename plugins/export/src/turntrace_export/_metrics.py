"""Our meter provider, whose metrics go to an OTLP endpoint.

A forked child would inherit the SDK's running totals, and report them as its own. So each process has an SDK provider
of its own, and the meters and instruments that we hand out pass their calls on to that one.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

from opentelemetry import metrics
from opentelemetry.sdk import metrics as sdk
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader, MetricsData
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation

from ._endpoint import Endpoint
from ._late_imports import import_late
from ._output import Output
from ._resource import detect_resource
from ._signals import SignalSender
from ._threads import RLock
from ._variables import positive_number

_DELTA_FOR: dict[str, tuple[type, ...]] = {
    "delta": (sdk.Counter, sdk.Histogram, sdk.ObservableCounter),
    "lowmemory": (sdk.Counter, sdk.Histogram),
}
_MAX_UNSENT = 60


class MetricSender(SignalSender):
    def __init__(self, endpoint: Endpoint, output: Output) -> None:
        self.instruments: dict[str, _Instrument] = {}
        self._successor: metrics.MeterProvider | None = None
        super().__init__(endpoint, output, positive_number("OTEL_METRIC_EXPORT_INTERVAL", 60_000) / 1000)
        self.provider = _Provider(self)

    def reset(self) -> None:
        super().reset()
        self._lock = RLock()
        self._sdk: tuple[sdk.MeterProvider, InMemoryMetricReader] | None = None
        self._unsent: list[MetricsData] = []
        self._unbind()

    def bind(self) -> None:
        """Make each instrument in this process's SDK provider, or in the provider that has replaced ours."""
        with self._lock:
            provider = self._successor or self._sdk_provider()
            for instrument in list(self.instruments.values()):
                instrument.real = instrument.real or instrument.make(provider)
        if not self._successor:
            self.start()

    def hand_over(self, successor: metrics.MeterProvider) -> None:
        """Send what has been measured so far. From now on, the instruments that we have handed out write there."""
        with self._lock:
            self._successor = successor
            self._unbind()
            self.bind()
        self.stop()

    def _unbind(self) -> None:
        for instrument in self.instruments.values():
            instrument.real = None

    def _sdk_provider(self) -> sdk.MeterProvider:
        if not self._sdk:
            reader = _new_reader()
            self._sdk = sdk.MeterProvider([reader], detect_resource(), shutdown_on_exit=False), reader
        return self._sdk[0]

    def send(self) -> None:
        if self._sdk and (data := self._sdk[1].get_metrics_data()):
            self._unsent = [*self._unsent[-_MAX_UNSENT:], self.output.screen.metrics(data)]
        while self._unsent:
            receipt = self.endpoint.offer(self._unsent[:1], _encode)
            self.report(receipt)
            if receipt.to_retry:
                return
            del self._unsent[0]


def _new_reader() -> InMemoryMetricReader:
    preference = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "").strip().lower()
    histograms = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION", "").strip().lower()
    is_exponential = histograms == "base2_exponential_bucket_histogram"
    return InMemoryMetricReader(
        dict.fromkeys(_DELTA_FOR.get(preference, ()), AggregationTemporality.DELTA),
        {sdk.Histogram: ExponentialBucketHistogramAggregation()} if is_exponential else None,
    )


def _encode(batch: list[MetricsData]) -> bytes:
    encoder = import_late("opentelemetry.exporter.otlp.proto.common.metrics_encoder")
    return bytes(encoder.encode_metrics(batch[0]).SerializeToString())


class _Instrument:
    """Any kind of instrument."""

    def __init__(self, sender: MetricSender, make: Callable[[metrics.MeterProvider], Any]) -> None:
        self.make = make
        self.real: Any = None
        self._sender = sender

    def add(self, *args: Any, **kwargs: Any) -> None:
        (self.real or self._bound()).add(*args, **kwargs)

    def record(self, *args: Any, **kwargs: Any) -> None:
        (self.real or self._bound()).record(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `copy` and `pickle` ask for such names before `real` is set
            raise AttributeError(name)
        return getattr(self.real or self._bound(), name)

    def _bound(self) -> Any:
        self._sender.bind()
        return self.real


class _Meter(metrics.Meter):
    def __init__(self, sender: MetricSender, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(name)
        self._sender = sender
        self._scope = name, args, kwargs

    def _create(self, method: str, name: str, *args: Any, **kwargs: Any) -> Any:
        def make(provider: metrics.MeterProvider) -> Any:
            scope, scope_args, scope_kwargs = self._scope
            return getattr(provider.get_meter(scope, *scope_args, **scope_kwargs), method)(name, *args, **kwargs)

        key = repr((self._scope, method, name))
        if key not in self._sender.instruments:
            self._sender.instruments[key] = _Instrument(self._sender, make)
            try:
                self._sender.bind()
            except BaseException:  # the SDK refuses a wrong name or unit
                del self._sender.instruments[key]
                raise
        return self._sender.instruments[key]

    create_counter: Any = functools.partialmethod(_create, "create_counter")
    create_up_down_counter: Any = functools.partialmethod(_create, "create_up_down_counter")
    create_histogram: Any = functools.partialmethod(_create, "create_histogram")
    create_gauge: Any = functools.partialmethod(_create, "create_gauge")
    create_observable_counter: Any = functools.partialmethod(_create, "create_observable_counter")
    create_observable_up_down_counter: Any = functools.partialmethod(_create, "create_observable_up_down_counter")
    create_observable_gauge: Any = functools.partialmethod(_create, "create_observable_gauge")


class _Provider(metrics.MeterProvider):
    def __init__(self, sender: MetricSender) -> None:
        self._sender = sender

    def get_meter(self, name: str, *args: Any, **kwargs: Any) -> metrics.Meter:
        return _Meter(self._sender, name, *args, **kwargs)

    def on_set_meter_provider(self, successor: metrics.MeterProvider) -> None:
        self._sender.hand_over(successor)

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        return self._sender.force_flush(timeout_millis)

    def shutdown(self, timeout_millis: float = 10_000) -> None:
        self.force_flush(timeout_millis)

"""Which provider each signal gets, and where our own send."""

import os
import time
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from turntrace import Config

from ._endpoint import Endpoint, chosen_exporters, wants_otlp
from ._output import Output
from ._sampling import OwnIds, WithInvoker
from ._settings import folder_of, wants_recording
from ._tap import Tap

if TYPE_CHECKING:
    from ._signals import Courier

_FLUSH_SECONDS = 10
_EXIT_SECONDS = 2


class _OwnProvider(TracerProvider):
    pass


class Providers:
    def __init__(self, config: Config) -> None:
        self.output = Output(config)
        self.folder = folder_of(config)
        self._taps: dict[int, tuple[object, Tap]] = {}  # by identity: not every provider can be hashed
        self._endpoint: tuple[object, Endpoint] | None = None
        self._couriers: list[Courier] = []

    def follow(self, config: Config) -> None:
        if config is not self.output.config:
            self.folder = folder_of(config)
            self.output.follow(config)

    def supply(self, signal: str, provider: Any) -> Any:
        if signal == "traces":
            return (
                self._serve(provider) if provider is None or isinstance(provider, _OwnProvider) else self._tap(provider)
            )
        if provider is not None or not wants_otlp(signal):
            return None
        from . import _signals

        courier, provider = _signals.build(signal, self.output)
        self._couriers.append(courier)
        return provider

    def record_spans_of(self, provider: Any) -> None:
        if not isinstance(provider, _OwnProvider):
            self._tap(provider)

    def flush(self, *, closing: bool = False) -> None:
        seconds = _EXIT_SECONDS if closing else _FLUSH_SECONDS
        deadline = time.monotonic() + seconds
        for courier in self._couriers:
            courier.begin_flush()
        (self.output.close if closing else self.output.flush)(seconds)
        for courier in self._couriers:
            courier.wait(deadline)

    def _serve(self, provider: TracerProvider | None) -> TracerProvider:
        config = self.output.config
        endpoint = self._connect() if wants_otlp("traces") else None
        chosen = chosen_exporters("traces")
        if unknown := [name for name in chosen if name != "none" and not name.startswith("otlp")]:
            config.warn_once(
                "exporter", f"turntrace: OTEL_TRACES_EXPORTER may be otlp or none; {unknown[0]!r} is ignored"
            )
        record = wants_recording(config) or not (endpoint or chosen == ["none"])
        self.output.direct(self.folder, record=record, endpoint=endpoint)
        if provider is None:
            provider = _OwnProvider(id_generator=OwnIds(), shutdown_on_exit=False)
            provider.sampler = WithInvoker(provider.sampler)
            provider.add_span_processor(Tap(self.output, deliver=True))
            if config.settings["global_providers"]:
                trace.set_tracer_provider(provider)
        return provider

    def _tap(self, provider: Any) -> None:
        """A host's provider delivers for itself. It is recorded only when that was asked for."""
        config = self.output.config
        record = wants_recording(config)
        if not hasattr(provider, "add_span_processor"):
            if record:
                config.warn_once(
                    "tap", "turntrace: the application's provider is not the SDK's, so nothing is recorded"
                )
            return
        if id(provider) in self._taps:
            self._taps[id(provider)][1].is_on = record
        elif record:
            tap = Tap(self.output, deliver=False)
            if isinstance(provider, TracerProvider):
                TracerProvider.add_span_processor(provider, tap)  # Phoenix's override would drop the app's exporter
            else:
                provider.add_span_processor(tap)
            self._taps[id(provider)] = provider, tap
        if record:
            delivery = self.output.delivery
            self.output.direct(self.folder, record=True, endpoint=delivery.endpoint if delivery else None)

    def _connect(self) -> Endpoint | None:
        described = {name: value for name, value in os.environ.items() if name.startswith("OTEL_")}
        if not self._endpoint or self._endpoint[0] != described:
            try:
                self._endpoint = described, Endpoint("traces")
            except Exception as error:
                message = f"turntrace: cannot set up OTLP ({error}); spans are recorded in {self.folder} instead"
                self.output.config.warn_once("otlp", message)
                return None
        return self._endpoint[1]

"""Which provider each signal gets, and where our own send."""

import time
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from turntrace import Config, warn_once

from ._endpoint import Endpoint
from ._output import Output
from ._sampling import OwnIds, WithInvoker
from ._settings import folder_of, wants_recording
from ._tap import HostTap, OwnTap
from ._variables import OtlpVariables, snapshot

if TYPE_CHECKING:
    from ._logs import LogSender
    from ._metrics import MetricSender

_FLUSH_SECONDS = 10
_EXIT_SECONDS = 2


class OwnProvider(TracerProvider):
    def __init__(self, output: Output) -> None:
        super().__init__(id_generator=OwnIds(), shutdown_on_exit=False, active_span_processor=OwnTap(output))
        self.sampler = WithInvoker(self.sampler)


class Providers:
    """What is built for one `configure()` serves the next too, unless the `OTEL_*` variables have changed."""

    def __init__(self, config: Config) -> None:
        self.output = Output(config)
        self.folder = folder_of(config)
        self.hears_of_spans = False
        """Whether the spans of the current configuration pass through the output."""
        self._taps: dict[int, tuple[object, HostTap]] = {}  # by identity: not every provider can be hashed
        self._endpoint: Endpoint | None = None
        self._own: tuple[dict[str, str], OwnProvider] | None = None
        self._senders: dict[str, LogSender | MetricSender] = {}

    def follow(self, config: Config) -> None:
        if config is not self.output.config:
            self.folder, self.hears_of_spans = folder_of(config), False
            self.output.follow(config)

    def supply(self, signal: str, provider: Any) -> Any:
        if signal != "traces":
            return None if provider is not None else self._sending_provider(OtlpVariables(signal))
        if provider is None or isinstance(provider, OwnProvider):
            return self._own_tracer_provider(provider)
        self.record_spans_of(provider)
        return None

    def record_spans_of(self, provider: Any) -> None:
        """A host's provider delivers for itself. It is recorded only when that was asked for."""
        record = wants_recording(self.output.config)
        if isinstance(provider, OwnProvider):
            return
        if not hasattr(provider, "add_span_processor"):
            if record:
                warn_once("tap", "turntrace: the application's provider is not the SDK's, so nothing is recorded")
            return
        if id(provider) in self._taps:
            self._taps[id(provider)][1].is_on = record
        elif record:
            tap = HostTap(self.output)
            if isinstance(provider, TracerProvider):
                TracerProvider.add_span_processor(provider, tap)  # Phoenix's override would drop the app's exporter
            else:
                provider.add_span_processor(tap)
            self._taps[id(provider)] = provider, tap
        if record:
            delivery = self.output.delivery
            self.output.direct(self.folder, record=True, endpoint=delivery.endpoint if delivery else None)
            self.hears_of_spans = True

    def flush(self, *, closing: bool = False) -> None:
        seconds = _EXIT_SECONDS if closing else _FLUSH_SECONDS
        deadline = time.monotonic() + seconds
        senders = list(self._senders.values())
        for sender in senders:
            sender.begin_flush()
        (self.output.close if closing else self.output.flush)(seconds)
        for sender in senders:
            sender.wait(deadline)

    def _own_tracer_provider(self, provider: TracerProvider | None) -> TracerProvider:
        config, variables = self.output.config, OtlpVariables("traces")
        if unknown := [name for name in variables.exporters if name != "none" and not name.startswith("otlp")]:
            warn_once("exporter", f"turntrace: OTEL_TRACES_EXPORTER may be otlp or none; {unknown[0]!r} is ignored")
        endpoint = self._span_endpoint(variables) if variables.wants_otlp else None
        record = wants_recording(config) or not (endpoint or "none" in variables.exporters)
        self.output.direct(self.folder, record=record, endpoint=endpoint)
        self.hears_of_spans = True
        if provider is not None:
            return provider
        if not self._own or self._own[0] != variables.all:
            self._own = variables.all, OwnProvider(self.output)
        if config.settings["global_providers"]:
            trace.set_tracer_provider(self._own[1])
        return self._own[1]

    def _span_endpoint(self, variables: OtlpVariables) -> Endpoint | None:
        if not self._endpoint or self._endpoint.variables.all != variables.all:
            try:
                self._endpoint = Endpoint(variables)
            except ImportError as error:
                warn_once("otlp", f"turntrace: {error}; spans are recorded in {self.folder} instead")
                return None
        return self._endpoint

    def _sending_provider(self, variables: OtlpVariables) -> Any:
        """A meter or logger provider, if there is an endpoint for that signal."""
        signal = variables.signal
        if signal in self._senders and self._senders[signal].endpoint.variables.all != snapshot():
            self._senders.pop(signal).stop()
        if not variables.wants_otlp:
            return None
        if signal not in self._senders:
            try:
                endpoint = Endpoint(variables)
            except ImportError as error:
                warn_once("otlp", f"turntrace: {error}; {signal} are not sent")
                return None
            if signal == "logs":
                from ._logs import LogSender

                self._senders[signal] = LogSender(endpoint, self.output)
            else:
                from ._metrics import MetricSender

                self._senders[signal] = MetricSender(endpoint, self.output)
        if self.output.config.settings["global_providers"]:
            self._senders[signal].make_global()
        return self._senders[signal].provider

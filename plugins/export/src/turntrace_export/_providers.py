"""Which provider each signal gets, and where our own send."""

import time
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from turntrace import Config, report_failure, stand_in, warn_once

from . import sdk_providers
from ._endpoint import Endpoint
from ._output import Output
from ._resource import detect_resource
from ._sampling import OwnIds, WithInvoker
from ._settings import folder_of, wants_recording
from ._tap import HostTap, OwnTap
from ._variables import OtlpVariables, snapshot
lazy from ._logs import LogSender
lazy from ._metrics import MetricSender

_FLUSH_SECONDS = 10
_EXIT_SECONDS = 2


class OwnProvider(TracerProvider):
    def __init__(self, output: Output) -> None:
        super().__init__(
            resource=detect_resource(),
            id_generator=OwnIds(),
            shutdown_on_exit=False,
            active_span_processor=OwnTap(output),
        )
        self.sampler = WithInvoker(self.sampler)


class Providers:
    """What is built for one `configure()` serves the next too, unless the `OTEL_*` variables have changed."""

    def __init__(self, config: Config) -> None:
        self.output = Output(config)
        self.folder = folder_of(config)
        self.hears_of_spans = False
        """Whether the spans of the current configuration pass through the output."""
        self._records_by_default = False
        self._global: set[str] = set()  # these signals' providers stay, as the application may have added to them
        self._taps: dict[int, tuple[object, HostTap]] = {}  # by identity: not every provider can be hashed
        self._endpoint: Endpoint | None = None
        self._own: tuple[dict[str, str], OwnProvider] | None = None
        self._senders: dict[str, LogSender | MetricSender] = {}

    def follow(self, config: Config) -> None:
        if config is not self.output.config:
            self.folder = folder_of(config)
            self.hears_of_spans = self._records_by_default = False
            self.output.follow(config)

    def supply(self, signal: str, provider: Any) -> Any:
        if signal != "traces":
            return None if provider is not None else self._sending_provider(OtlpVariables(signal))
        config = self.output.config
        as_global = provider is None and config.settings["global_providers"]
        if provider is None:
            provider = self._own_tracer_provider()
        else:
            self.hears_of_spans = False
            self._record_spans_of(provider)
        # Under `turntrace run`, other libraries are recorded although no provider of ours acts as the global one.
        if as_global or config.settings["run_id"]:
            if config.providers.of_the_host[signal] is None:
                self._stand_in(signal, provider, as_global=as_global)
            sdk_providers.listen(self._notice)
        return provider

    def _stand_in(self, signal: str, provider: Any, *, as_global: bool = True) -> None:
        stand_in(signal, provider, as_global=as_global)
        if as_global:
            self._global.add(signal)

    def _notice(self, provider: TracerProvider) -> None:
        """The core looks for the application's provider only as a turn begins, and a library's spans need no turn."""
        if isinstance(provider, OwnProvider) or id(provider) in self._taps:
            return
        settings = self.output.config.settings
        is_the_hosts = settings["tracer_provider"] is None and provider is trace.get_tracer_provider()
        try:
            if is_the_hosts or settings["run_id"]:
                self._record_spans_of(provider)
        except Exception as error:
            report_failure("recording another provider's spans", error)

    def _record_spans_of(self, provider: Any) -> None:
        """A host's provider delivers for itself. It is recorded if that was asked for, or had begun before it came."""
        if self.output.delivery and "traces" in self._global and provider is trace.get_tracer_provider():
            warn_once(
                "taken over",
                "turntrace: the application has set its own tracer provider, so spans now go where that sends them, "
                "and turntrace no longer sends them to the OTLP endpoint",
            )
        record = wants_recording(self.output.config) or self._records_by_default
        if not hasattr(provider, "add_span_processor"):
            if record:
                warn_once("tap", "turntrace: the application's provider is not the SDK's, so nothing is recorded")
            return
        if record:
            delivery = self.output.delivery
            self.output.direct(self.folder, record=True, endpoint=delivery.endpoint if delivery else None)
            self.hears_of_spans = True
            new = HostTap(self.output)
            if self._taps.setdefault(id(provider), (provider, new))[1] is new:  # two threads may be here at once
                if isinstance(provider, TracerProvider):
                    TracerProvider.add_span_processor(provider, new)  # Phoenix's override would drop the app's exporter
                else:
                    provider.add_span_processor(new)
        if id(provider) in self._taps:
            self._taps[id(provider)][1].is_on = record

    def flush(self, *, closing: bool = False) -> None:
        seconds = _EXIT_SECONDS if closing else _FLUSH_SECONDS
        deadline = time.monotonic() + seconds
        senders = list(self._senders.values())
        for sender in senders:
            sender.begin_flush()
        (self.output.close if closing else self.output.flush)(seconds)
        for sender in senders:
            sender.wait(deadline)

    def _own_tracer_provider(self) -> TracerProvider:
        config, variables = self.output.config, OtlpVariables("traces")
        if unknown := [name for name in variables.exporters if name != "none" and not name.startswith("otlp")]:
            warn_once("exporter", f"turntrace: OTEL_TRACES_EXPORTER may be otlp or none; {unknown[0]!r} is ignored")
        endpoint = self._span_endpoint(variables) if variables.wants_otlp else None
        self._records_by_default = not (endpoint or "none" in variables.exporters)
        self.output.direct(self.folder, record=wants_recording(config) or self._records_by_default, endpoint=endpoint)
        self.hears_of_spans = True
        if not self._own or (self._own[0] != variables.all and "traces" not in self._global):
            self._own = variables.all, OwnProvider(self.output)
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
        if signal in self._global:
            return self._senders[signal].provider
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
            kind = LogSender if signal == "logs" else MetricSender
            self._senders[signal] = kind(endpoint, self.output)
        if self.output.config.settings["global_providers"]:
            self._stand_in(signal, self._senders[signal].provider)
        return self._senders[signal].provider

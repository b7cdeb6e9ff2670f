"""The tracer, meter and logger that a configuration writes to."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from .._warnings import guarded, report_failure

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram, Meter

    from ._config import Config


class Providers:
    """`meter` and `logger` are None while nobody would receive what they emit."""

    def __init__(self, config: Config) -> None:
        from opentelemetry import metrics

        # The logs API took its present name in 1.46.
        logs = "opentelemetry.logs" if importlib.util.find_spec("opentelemetry.logs") else "opentelemetry._logs"
        self._globals = {
            "traces": trace.get_tracer_provider,
            "metrics": metrics.get_meter_provider,
            "logs": importlib.import_module(logs).get_logger_provider,
        }
        self._config = config
        self._seen: dict[str, object] = {}
        self._instruments: dict[str, Any] = {}
        self.ask_plugins = self.loses_first = False
        self.of_the_host: dict[str, Any] = {}
        self.tracer: trace.Tracer | None = None
        self.meter: Meter | None = None
        self.logger: Any = None

    def refresh(self) -> bool:
        """Follow the host, which may set its providers at any time. Return whether one changed."""
        changed = False
        for signal, get_global in self._globals.items():
            try:
                if get_global() is not self._seen.get(signal):
                    changed = True
                    self._choose(signal)
            except Exception as error:
                report_failure(f"the provider of {signal}", error)
        return changed

    def histogram(self, name: str, unit: str, buckets: Iterable[float]) -> Histogram:
        if name not in self._instruments and self.meter:
            self._instruments[name] = self.meter.create_histogram(
                name, unit, explicit_bucket_boundaries_advisory=list(buckets)
            )
        return self._instruments[name]  # type: ignore[no-any-return]

    def counter(self, name: str, unit: str) -> Counter:
        if name not in self._instruments and self.meter:
            self._instruments[name] = self.meter.create_counter(name, unit)
        return self._instruments[name]  # type: ignore[no-any-return]

    def _choose(self, signal: str) -> None:
        host = self._seen[signal] = self._globals[signal]()
        if signal == "traces" and self._config.settings["tracer_provider"] is not None:
            host = self._config.settings["tracer_provider"]
        elif "Proxy" in type(host).__name__ and type(host).__module__.startswith("opentelemetry."):
            host = None  # the API's stand-in while none is set
        provider = self.of_the_host[signal] = host
        for plugin, supply in self._config.hooks.calls["provider"] if self.ask_plugins else ():
            provider = guarded(plugin, supply, self._config, signal, provider) or provider
        if signal == "traces":
            self.tracer = provider and provider.get_tracer("turntrace")
        elif signal == "metrics":
            self.meter, self._instruments = provider and provider.get_meter("turntrace"), {}
        else:
            self.logger = provider and provider.get_logger("turntrace")

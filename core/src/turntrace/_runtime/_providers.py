"""The tracer, meter and logger that a configuration writes to."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterable
from typing import Any, Literal

from opentelemetry import trace
lazy from opentelemetry import metrics

from .._warnings import report_failure


class Providers:
    """`tracer`, `meter` and `logger` are None while nobody would receive what they emit."""

    def __init__(self, tracer_provider: Any) -> None:
        self.tracer: trace.Tracer | None = None
        self.meter: metrics.Meter | None = None
        self.logger: Any = None
        self.of_the_host: dict[str, Any] = {}
        """The application's own provider of each signal, or None."""
        self._tracer_provider = None if isinstance(tracer_provider, OurGlobal) else tracer_provider
        self._globals_seen: dict[str, object] = {}
        self._instruments: dict[str, Any] = {}

    def histogram(self, name: str, unit: str, buckets: Iterable[float]) -> metrics.Histogram:
        """The meter's histogram of this name, made on first use. There must be a meter."""
        if name not in self._instruments and self.meter:
            advice = list(buckets)
            self._instruments[name] = self.meter.create_histogram(
                name, unit, explicit_bucket_boundaries_advisory=advice
            )
        return self._instruments[name]  # type: ignore[no-any-return]

    def counter(self, name: str, unit: str) -> metrics.Counter:
        """The meter's counter of this name, made on first use. There must be a meter."""
        if name not in self._instruments and self.meter:
            self._instruments[name] = self.meter.create_counter(name, unit)
        return self._instruments[name]  # type: ignore[no-any-return]

    def refresh(self, choose: Callable[[str, Any], Any]) -> bool:
        """Follow the host, which may set its providers at any time, and return whether one changed.

        `choose` is given a signal and the host's provider of it, and returns the provider to use.
        """
        changed = False
        for signal, get_global in global_getters().items():
            try:
                if (found := get_global()) is not self._globals_seen.get(signal):
                    changed = True
                    self.of_the_host[signal] = self._hosts_own(signal, found)
                    self._use(signal, choose(signal, self.of_the_host[signal]))
                    self._globals_seen[signal] = found  # last, so that an interrupted choice is made again
            except Exception as error:
                report_failure(f"the provider of {signal}", error)
        return changed

    def _hosts_own(self, signal: str, global_provider: Any) -> Any:
        if signal == "traces" and self._tracer_provider is not None:
            return self._tracer_provider
        return None if is_proxy(global_provider) else global_provider

    def _use(self, signal: str, provider: Any) -> None:
        if signal == "traces":
            self.tracer = None if provider is None else provider.get_tracer("turntrace")
        elif signal == "metrics":
            self.meter = None if provider is None else provider.get_meter("turntrace")
            self._instruments = {}
        else:
            self.logger = None if provider is None else provider.get_logger("turntrace")


class OurGlobal:
    """Marks what passes for the global provider on behalf of one of ours."""


def is_proxy(provider: object) -> bool:
    """Whether this is what the API gives while the application has set no global provider."""
    kind = type(provider)
    return issubclass(kind, OurGlobal) or ("Proxy" in kind.__name__ and kind.__module__.startswith("opentelemetry."))


def provider_function(verb: Literal["get", "set"], signal: str) -> Any:
    """The API's function that gets or sets the global provider of this signal."""
    if signal == "traces":
        return getattr(trace, f"{verb}_tracer_provider")
    if signal == "metrics":
        return getattr(metrics, f"{verb}_meter_provider")
    # The logs API took its present name in 1.46.
    logs = "opentelemetry.logs" if importlib.util.find_spec("opentelemetry.logs") else "opentelemetry._logs"
    return getattr(importlib.import_module(logs), f"{verb}_logger_provider")


@functools.cache
def global_getters() -> dict[str, Callable[[], Any]]:
    return {signal: provider_function("get", signal) for signal in ("traces", "metrics", "logs")}

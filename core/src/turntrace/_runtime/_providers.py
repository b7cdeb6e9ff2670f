"""The tracer, meter and logger that a configuration writes to."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from .._warnings import report_failure

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram, Meter


class Providers:
    """`tracer`, `meter` and `logger` are None while nobody would receive what they emit."""

    def __init__(self, tracer_provider: Any) -> None:
        self.tracer: trace.Tracer | None = None
        self.meter: Meter | None = None
        self.logger: Any = None
        self.of_the_host: dict[str, Any] = {}
        """The application's own provider of each signal, or None."""
        self._tracer_provider = tracer_provider
        self._globals_seen: dict[str, object] = {}
        self._instruments: dict[str, Any] = {}

    def histogram(self, name: str, unit: str, buckets: Iterable[float]) -> Histogram:
        """The meter's histogram of this name, made on first use. There must be a meter."""
        if name not in self._instruments and self.meter:
            advice = list(buckets)
            self._instruments[name] = self.meter.create_histogram(
                name, unit, explicit_bucket_boundaries_advisory=advice
            )
        return self._instruments[name]  # type: ignore[no-any-return]

    def counter(self, name: str, unit: str) -> Counter:
        """The meter's counter of this name, made on first use. There must be a meter."""
        if name not in self._instruments and self.meter:
            self._instruments[name] = self.meter.create_counter(name, unit)
        return self._instruments[name]  # type: ignore[no-any-return]

    def refresh(self, choose: Callable[[str, Any], Any]) -> bool:
        """Follow the host, which may set its providers at any time, and return whether one changed.

        `choose` is given a signal and the host's provider of it, and returns the provider to use.
        """
        changed = False
        for signal, get_global in _global_getters().items():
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
        kind = type(global_provider)
        is_stand_in = "Proxy" in kind.__name__ and kind.__module__.startswith("opentelemetry.")
        return None if is_stand_in else global_provider

    def _use(self, signal: str, provider: Any) -> None:
        if signal == "traces":
            self.tracer = None if provider is None else provider.get_tracer("turntrace")
        elif signal == "metrics":
            self.meter = None if provider is None else provider.get_meter("turntrace")
            self._instruments = {}
        else:
            self.logger = None if provider is None else provider.get_logger("turntrace")


@functools.cache
def _global_getters() -> dict[str, Callable[[], Any]]:
    from opentelemetry import metrics

    # The logs API took its present name in 1.46.
    logs = "opentelemetry.logs" if importlib.util.find_spec("opentelemetry.logs") else "opentelemetry._logs"
    return {
        "traces": trace.get_tracer_provider,
        "metrics": metrics.get_meter_provider,
        "logs": importlib.import_module(logs).get_logger_provider,
    }

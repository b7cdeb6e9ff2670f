"""The configuration in force, and the calls that drain it."""

from __future__ import annotations

import atexit
from typing import TYPE_CHECKING

from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

from .._warnings import report_failure
from . import _open, _sweep

if TYPE_CHECKING:
    from .._setup._config import Config

config: Config | None = None


def discover() -> Config | None:
    """The configuration for a new span, if anyone would receive it. Without `configure()`, that is the host."""
    global config
    if config is None:
        if type(get_tracer_provider()) is ProxyTracerProvider:
            return None
        from .._setup._config import Config, mention

        with _open.lock:
            if config is None:
                found = Config(mention)
                refresh(found)
                config = found
    refresh(config)
    return config if config.providers.tracer else None


def refresh(config: Config) -> None:
    if config.providers.refresh():
        # The last to register runs first, and we must end our spans before the host's provider shuts down.
        atexit.unregister(_at_exit)
        atexit.register(_at_exit)


def flush() -> None:
    """Return once all that has ended is on disk or delivered."""
    _drain("flush", 30_000)


def shutdown() -> None:
    """End what is still open as `aborted`, and flush. This also runs at exit."""
    _sweep.abort_all()
    _drain("shutdown", 2_000)


def _at_exit() -> None:
    _sweep.abort_all()
    _drain("shutdown", 0)  # the host's providers see to their own exit


def _drain(hook: str, host_timeout_ms: int) -> None:
    _open.finish_deferred()
    if config is None:
        return
    config.hooks.ask(hook)
    for signal, provider in config.providers.of_the_host.items():
        try:
            if host_timeout_ms and hasattr(provider, "force_flush"):
                provider.force_flush(host_timeout_ms)
        except Exception as error:
            report_failure(f"the provider of {signal}", error)

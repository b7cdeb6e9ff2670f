"""The configuration in force, and the calls that change or drain it."""

from __future__ import annotations

import atexit
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

from . import _open, _sweep
from ._warnings import report_failure

if TYPE_CHECKING:
    from ._config import Config

config: Config | None = None
adjust: Callable[[Config], None] | None = None  # for `turntrace.testing`


def configure(*, plugins: Iterable[object] = (), **settings: Any) -> None:
    """Start tracing, or replace the settings for new spans. Raises ValueError for a wrong setting."""
    global config
    from . import _carrier, _config, _threads

    new = _config.Config(plugins=plugins, **settings)
    new.remote_parent = _carrier.from_environment()
    new.providers.ask_plugins = True
    if adjust:
        adjust(new)
    refresh(new)
    config = new
    _threads.follow(new.settings["threads"])
    new.hooks.ask("configure", new)


def discover() -> Config | None:
    """The configuration for a new span, if anyone would receive it. Without `configure()`, that is the host."""
    global config
    if config is None:
        if type(get_tracer_provider()) is ProxyTracerProvider:
            return None
        from . import _config

        with _open.lock:
            if config is None:
                found = _config.Config(_config.mention)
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

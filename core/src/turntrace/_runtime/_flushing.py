"""Flushing, shutting down, and the end of the process."""

import atexit
import functools
from typing import Any

from .._warnings import report_failure
from . import _deferred, _sweeper, _tracing

_FLUSH_MS = 30_000
_SHUTDOWN_MS = 2_000


def flush() -> None:
    """Return once all that has ended is on disk or delivered."""
    _flush_plugins("flush")
    _flush_host(_FLUSH_MS)


def shutdown() -> None:
    """End what is still open as `aborted`, and flush. This also runs at exit."""
    _shut_plugins_down()
    _flush_host(_SHUTDOWN_MS)


def run_first_at_exit() -> None:
    """The last to register runs first, and our spans must end before the host's providers shut themselves down."""
    atexit.unregister(_shut_plugins_down)
    atexit.register(_shut_plugins_down)


def write_open_spans_before_shutdown_of(provider: Any) -> None:
    """The host may shut its provider down while spans of ours are open, as a server does in its lifespan."""
    if not hasattr(provider, "shutdown") or not hasattr(provider, "__dict__") or "shutdown" in vars(provider):
        return
    original = provider.shutdown

    @functools.wraps(original)
    def shut_down(*args: Any, **kwargs: Any) -> Any:
        if _tracing.active and _tracing.active.config.providers.of_the_host.get("traces") is provider:
            _sweeper.sweep_all()
            _deferred.finish_queued()
        return original(*args, **kwargs)

    vars(provider)["shutdown"] = shut_down  # which a frozen class cannot refuse


def _shut_plugins_down() -> None:
    _sweeper.abort_all()
    _flush_plugins("shutdown")


def _flush_plugins(hook: str) -> None:
    _deferred.finish_queued()
    if _tracing.active:
        _tracing.active.hooks.ask(hook)


def _flush_host(timeout_ms: int) -> None:
    if _tracing.active is None:
        return
    for signal, provider in list(_tracing.active.config.providers.of_the_host.items()):
        try:
            if hasattr(provider, "force_flush"):
                provider.force_flush(timeout_ms)
        except Exception as error:
            report_failure(f"the provider of {signal}", error)

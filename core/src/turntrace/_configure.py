"""Putting a configuration in force."""

from collections.abc import Iterable
from typing import Any

from ._propagation import _workers
from ._propagation._carrier import from_environment
from ._runtime import _flushing, _tracing
from ._setup._setup import Setup, mention

default_tracer_provider: Any = None  # the `traces` fixture's


def configure(*, plugins: Iterable[object] = (), **settings: Any) -> None:
    """Start tracing, or replace the settings for new spans. Raises ValueError for a wrong setting."""
    if settings.get("tracer_provider") is None:
        settings["tracer_provider"] = default_tracer_provider
    tracing = Setup(plugins=plugins, **settings).tracing()
    tracing.is_configured, tracing.on_refresh = True, _catch_up
    inherited = from_environment()
    tracing.remote_parent = lambda: _workers.parent_of_this_process() or inherited
    tracing.refresh()
    _tracing.activate(tracing)
    _workers.follow()
    tracing.hooks.ask("configure", tracing.config)


def _set_up_for_host() -> _tracing.Tracing:
    tracing = Setup(mention).tracing()
    tracing.on_refresh = _catch_up
    return tracing


def _catch_up(tracing: _tracing.Tracing, providers_have_changed: bool) -> None:
    if providers_have_changed:
        _flushing.run_first_at_exit()
        if tracing.is_configured:
            _flushing.write_open_spans_before_shutdown_of(tracing.config.providers.of_the_host.get("traces"))
    _workers.follow()


_tracing.set_up_for_host = _set_up_for_host

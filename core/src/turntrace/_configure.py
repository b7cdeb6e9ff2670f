"""Putting a configuration in force."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ._spans import _runtime

if TYPE_CHECKING:
    from ._setup._config import Config

adjust: Callable[[Config], None] | None = None  # for `turntrace.testing`


def configure(*, plugins: Iterable[object] = (), **settings: Any) -> None:
    """Start tracing, or replace the settings for new spans. Raises ValueError for a wrong setting."""
    from ._crossing._carrier import from_environment
    from ._crossing._threads import follow
    from ._setup._config import Config

    new = Config(plugins=plugins, **settings)
    new.remote_parent = from_environment()
    new.providers.ask_plugins = True
    if adjust:
        adjust(new)
    _runtime.refresh(new)
    _runtime.config = new
    follow(new.settings["threads"])
    new.hooks.ask("configure", new)

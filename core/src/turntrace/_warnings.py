"""Keeping failures from the agent, and reporting each just once."""

import logging
import traceback
from collections.abc import Callable, Hashable
from typing import Any

from ._interruptions import reraise_interruption as reraise_interruption

logger = logging.getLogger("turntrace")
reported: set[Hashable] = set()
strict = False  # the `traces` fixture sets this, so that a test fails where a program would only log

_MAX_WARNINGS = 1000


def warn_once(key: Hashable, message: str) -> None:
    """Log a warning on the `turntrace` logger, unless one with this key has been logged."""
    if key not in reported and len(reported) < _MAX_WARNINGS:
        reported.add(key)
        logger.warning("%s", message)


def report_misuse(message: str) -> None:
    if strict:
        raise TypeError(f"turntrace: {message}")
    warn_once(message, f"turntrace: {message}")


def report_failure(who: str, error: Exception) -> None:
    """Log a failure of tracing code once. An exception that belongs to the agent is raised again instead."""
    if strict:
        raise error
    _log_failure(who, error)


def report_plugin_failure(plugin: str, error: Exception) -> None:
    _log_failure(f"plugin {plugin!r}", error)


def call_plugin(plugin: str, function: Callable[..., Any], *args: object) -> Any:
    """Return what a plugin's function returns, or None if it fails."""
    try:
        return function(*args)
    except Exception as error:
        report_plugin_failure(plugin, error)
        return None


def _log_failure(who: str, error: Exception) -> None:
    reraise_interruption(error)
    # The exception's own text may quote a prompt, so give its place instead.
    places = traceback.extract_tb(error.__traceback__)
    place = f" at {places[-1].filename}:{places[-1].lineno}" if places else ""
    detail = f" ({error})" if isinstance(error, ImportError) else ""
    warn_once(who, f"turntrace: {who} raised {type(error).__name__}{detail}{place}; the agent goes on")

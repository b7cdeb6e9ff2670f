"""Keeping failures from the agent, and saying each just once."""

import logging
import traceback
from collections.abc import Callable, Hashable
from typing import Any

from ._interruptions import reraise_interruption as reraise_interruption

logger = logging.getLogger("turntrace")
said: set[Hashable] = set()


def warn_once(key: Hashable, message: str) -> None:
    if key not in said and len(said) < 1000:
        said.add(key)
        logger.warning("%s", message)


def report_failure(who: str, error: Exception) -> None:
    reraise_interruption(error)
    # The exception's own text may quote a prompt, so give its place instead.
    places = traceback.extract_tb(error.__traceback__)
    place = f" at {places[-1].filename}:{places[-1].lineno}" if places else ""
    detail = f" ({error})" if isinstance(error, ImportError) else ""
    warn_once(who, f"turntrace: {who} raised {type(error).__name__}{detail}{place}; the agent goes on")


def guarded(plugin: str, call: Callable[..., Any], *args: object) -> Any:
    try:
        return call(*args)
    except Exception as error:
        report_failure(f"plugin {plugin!r}", error)
        return None

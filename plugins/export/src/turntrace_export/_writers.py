"""Telling a library from the application, when either adds to one of our spans through OpenTelemetry's API.

The application's text is written and a library's is not, but the span keeps no trace of who set what.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from opentelemetry.sdk.trace import Span
from turntrace import reraise_interruption

from ._screening import OUR_SCOPE

# Each method, and the keys that a call of it adds.
_KEYS_OF: dict[str, Callable[..., Iterable[object]]] = {
    "set_attribute": lambda key, *_, **__: [key],
    "set_attributes": lambda attributes: attributes,
    "add_event": lambda name, attributes=None, *_, **__: attributes or (),
}


def watch(distrust: Callable[[Iterable[object]], None]) -> None:
    """From now on, call `distrust` with the keys that a library sets on one of our spans."""
    for name, keys_of in _KEYS_OF.items():
        setattr(Span, name, _watched(getattr(Span, name), keys_of, distrust))


def _watched(
    method: Callable[..., None], keys_of: Callable[..., Iterable[object]], distrust: Callable[[Iterable[object]], None]
) -> Callable[..., None]:
    @functools.wraps(method)
    def watched(span: Span, /, *args: Any, **kwargs: Any) -> None:
        scope = span.instrumentation_scope
        if scope and scope.name == OUR_SCOPE and _is_called_by_a_library(inspect.currentframe()):
            try:
                distrust(keys_of(*args, **kwargs))
            except Exception as error:  # the call is wrong, and the SDK answers that in its own way
                reraise_interruption(error)
        method(span, *args, **kwargs)

    return watched


def _is_called_by_a_library(frame: FrameType | None) -> bool:
    caller = frame.f_back if frame else None
    if caller is None or str(caller.f_globals.get("__name__")).startswith("turntrace"):
        return False
    file = caller.f_code.co_filename
    return "site-packages" in file or "dist-packages" in file

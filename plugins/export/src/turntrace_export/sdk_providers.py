"""Learning of the application's tracer providers before their first span, whenever it makes them.

`turntrace run` loads this in the middle of OpenTelemetry's own import, when turntrace may be half imported too.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry.sdk.trace import TracerProvider

_seen: WeakValueDictionary[int, TracerProvider] = WeakValueDictionary()  # by identity: not every one can be hashed
_listeners: list[Callable[[TracerProvider], None]] = []


def listen(listener: Callable[[TracerProvider], None]) -> None:
    """Call `listener` each time that an SDK provider hands out a tracer, and now for those that have since `watch`."""
    watch()
    if listener not in _listeners:
        _listeners.append(listener)
    for provider in list(_seen.values()):
        listener(provider)


@cache
def watch() -> None:
    original = TracerProvider.get_tracer

    @wraps(original)
    def get_tracer(self: TracerProvider, *args: Any, **kwargs: Any) -> Any:
        _seen[id(self)] = self
        for listener in _listeners:
            listener(self)
        return original(self, *args, **kwargs)

    TracerProvider.get_tracer = get_tracer  # type: ignore[method-assign]

"""Has the spans of other libraries recorded, whichever provider they ask for a tracer.

The global provider can be set only once, so we leave that to the app. Until it does, the API's stand-in hands out
tracers that write to our provider instead of to nothing. Every provider that the app makes is recorded as well.

This is loaded in the middle of OpenTelemetry's own import, when turntrace may be half imported too.
"""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import trace

_fallback: trace.TracerProvider | None = None
_record: Callable[[Any], None] | None = None
_early_providers: list[object] = []


def follow(module_name: str) -> None:
    """Call once `opentelemetry.trace` has been imported, and again for `opentelemetry.sdk.trace`."""
    if module_name == trace.__name__:
        trace.ProxyTracerProvider.get_tracer = _stand_in_tracer  # type: ignore[method-assign, assignment]
    else:
        _watch_providers()


def fall_back_on(provider: trace.TracerProvider) -> None:
    global _fallback
    _fallback = provider


def record_with(record: Callable[[Any], None]) -> None:
    """Have `record` called with each SDK provider that hands out a tracer, or already has."""
    global _record
    _record = record
    while _early_providers:
        record(_early_providers.pop())


class _Tracer(trace.ProxyTracer):
    """Writes to the app's global provider once there is one, and to ours until then."""

    def __init__(self, *scope: Any) -> None:
        super().__init__(*scope)
        self._scope = scope
        self._chosen: tuple[object, trace.Tracer] = None, trace.NoOpTracer()

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        return self._choose().start_span(*args, **kwargs)

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        return _CurrentSpan(lambda: self._choose().start_as_current_span(*args, **kwargs))

    def _choose(self) -> trace.Tracer:
        provider: trace.TracerProvider | None = trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            provider = _fallback
        if provider is not None and provider is not self._chosen[0]:
            self._chosen = provider, provider.get_tracer(*self._scope)
        return self._chosen[1]


class _CurrentSpan:
    """A block or a decorator. A decorator is made at import, so the tracer is chosen only as each span starts."""

    def __init__(self, make_block: Callable[[], AbstractContextManager[trace.Span]]) -> None:
        self._make_block = make_block

    def __enter__(self) -> trace.Span:
        self._block = self._make_block()
        return self._block.__enter__()

    def __exit__(self, *details: Any) -> bool | None:
        return self._block.__exit__(*details)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._make_block():
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with self._make_block():
                return await function(*args, **kwargs)

        return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def _stand_in_tracer(
    self: object,
    instrumenting_module_name: str,
    instrumenting_library_version: str | None = None,
    schema_url: str | None = None,
    attributes: Any = None,
) -> trace.Tracer:
    return _Tracer(instrumenting_module_name, instrumenting_library_version, schema_url, attributes)


def _watch_providers() -> None:
    from opentelemetry.sdk.trace import TracerProvider

    original = TracerProvider.get_tracer

    @functools.wraps(original)
    def get_tracer(self: TracerProvider, *args: Any, **kwargs: Any) -> trace.Tracer:
        (_record or _early_providers.append)(self)
        return original(self, *args, **kwargs)

    TracerProvider.get_tracer = get_tracer  # type: ignore[method-assign]

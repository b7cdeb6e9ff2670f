"""Giving other libraries a provider of ours, while the global one is still the application's to set.

Most libraries fetch their tracer at import, before we are configured, and only a global provider can reach those. But
OpenTelemetry accepts just the first one. So we set a global provider that passes everything on, and let the API's
`set_*_provider` behave as if we had not.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from opentelemetry import trace

from .._warnings import report_failure
from ._providers import OurGlobal, global_getters, is_proxy, provider_function

_stand_ins: dict[str, _StandIn] = {}


def stand_in(signal: str, provider: Any, *, as_global: bool = True) -> None:
    """Send what libraries write through the API to this provider, until the application sets a global one.

    With `as_global`, it also passes for the global one, so that code which looks for a provider adds to this one.
    A meter provider has to move its own instruments, in `on_set_meter_provider(successor)`.
    """
    if not is_proxy(proxy := global_getters()[signal]()):
        return
    try:
        if signal in _stand_ins:
            _stand_ins[signal].ours = provider
        else:
            _stand_ins[signal] = _StandIn(signal, proxy, provider)
        if as_global:
            _stand_ins[signal].pass_for_global()
    except Exception as error:
        report_failure(f"taking other libraries' {signal}", error)


class _StandIn:
    """The provider that OpenTelemetry holds as the global one. The application never sees it."""

    def __init__(self, signal: str, proxy: Any, ours: Any) -> None:
        self.ours = ours
        self._theirs: Any = None
        self._shown = proxy  # what the API gives until the application sets a provider
        self._real_get = _reroute(global_getters()[signal], self._get)
        self._real_set = _reroute(provider_function("set", signal), self._set)
        self._real_set(self)

    @property
    def current(self) -> Any:
        return self.ours if self._theirs is None else self._theirs

    def pass_for_global(self) -> None:
        if not isinstance(self._shown, _Facade):
            self._shown = _Facade(self)

    def get_tracer(self, *args: Any, **kwargs: Any) -> _Tracer:
        return _Tracer(self, lambda provider: provider.get_tracer(*args, **kwargs))

    def get_logger(self, *args: Any, **kwargs: Any) -> _Follower:
        return _Follower(self, lambda provider: provider.get_logger(*args, **kwargs))

    def get_meter(self, *args: Any, **kwargs: Any) -> Any:
        return self.current.get_meter(*args, **kwargs)

    def _get(self) -> Any:
        provider = self._real_get()
        if provider is not self:  # an application's tests may reset the API
            return provider
        return self._shown if self._theirs is None else self._theirs

    def _set(self, provider: Any) -> None:
        if self._theirs is not None or self._real_get() is not self:
            self._real_set(provider)  # which refuses a second provider, with its usual warning
        elif not is_proxy(provider):
            self._theirs = provider
            if hasattr(self.ours, "on_set_meter_provider"):
                self.ours.on_set_meter_provider(provider)


class _Facade(OurGlobal):
    """Passes for our provider, even to `isinstance`. But its tracers and loggers will move to the application's."""

    def __init__(self, stand_in: _StandIn) -> None:
        vars(self).update(_stand_in=stand_in, get_tracer=stand_in.get_tracer, get_logger=stand_in.get_logger)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stand_in.ours)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stand_in.ours, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._stand_in.ours, name, value)


class _Follower:
    """A tracer or logger that belongs, at each use, to the provider that is current then."""

    def __init__(self, stand_in: _StandIn, fetch_from: Callable[[Any], Any]) -> None:
        self._stand_in, self._fetch_from = stand_in, fetch_from
        self._fetched: tuple[Any, Any] = None, None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `copy` and `pickle` ask for such names before `__init__` has run
            raise AttributeError(name)
        return getattr(self._target(), name)

    def _target(self) -> Any:
        provider = self._stand_in.current
        if provider is not self._fetched[0]:
            self._fetched = provider, self._fetch_from(provider)
        return self._fetched[1]


class _Tracer(_Follower, trace.Tracer):
    def start_span(self, *args: Any, **kwargs: Any) -> Any:
        return self._target().start_span(*args, **kwargs)

    @contextmanager  # as a decorator, this finds its target at each call
    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Iterator[trace.Span]:  # type: ignore[override]
        with self._target().start_as_current_span(*args, **kwargs) as span:
            yield span


def _reroute(function: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Have `function` call `replacement`, and return a copy of what it was.

    It is changed in place, because the application may have imported it by name already.
    """

    def call_replacement(*args: Any, _replacement: Any, **kwargs: Any) -> Any:
        return _replacement(*args, *kwargs.values())  # each API has its own name for the one argument

    original = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    function.__wrapped__ = original  # for `inspect.signature`
    function.__kwdefaults__ = {"_replacement": replacement}
    function.__code__ = call_replacement.__code__
    return original

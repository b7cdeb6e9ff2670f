"""Keeping the official instrumentors from writing a call a second time, where only turntrace would receive it."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry import context, trace
lazy from opentelemetry.util.genai import invocation

from ._adapter import Adapter
from .patching import AnyPatch, Function, Patch

_PROVIDERS = ("tracer_provider", "meter_provider", "logger_provider")
_was_given_a_provider: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def is_idle(provider: Any) -> bool:
    """Whether a library that writes to this provider would write nothing without turntrace."""
    return isinstance(provider, trace.ProxyTracerProvider) or type(provider).__module__.startswith("turntrace")


def _any_is_the_apps(providers: Iterable[Any]) -> bool:
    return any(provider is not None and not is_idle(provider) for provider in providers)


def _note_providers(original: Function) -> Function:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _was_given_a_provider[self] = _any_is_the_apps([*args[: len(_PROVIDERS)], *map(kwargs.get, _PROVIDERS)])

    return __init__


def _reaches_the_app(adapter: Adapter, handler: Any) -> bool:
    """Whether the app has a provider of its own for this handler's spans, metrics or events."""
    if _was_given_a_provider.get(handler, True) or not is_idle(trace.get_tracer_provider()):
        return True
    return _any_is_the_apps(map(adapter.config.providers.of_the_host.get, ("metrics", "logs")))


def quiet_official_instrumentor(adapter: Adapter, providers: tuple[str, ...], handler: Any) -> list[AnyPatch]:
    """Patches for `opentelemetry.util.genai.handler`, which writes no span if the context says that one is written."""

    def quiet(method: str, key: str, data: str) -> Patch:
        def wrap(original: Function) -> Function:
            def begin(self: Any, *args: Any, **kwargs: Any) -> Any:
                ours = (args[0] if args else kwargs.get("provider")) in providers
                is_traced = ours and adapter.on and adapter.config.is_on("llm_request")
                if is_traced and not _reaches_the_app(adapter, self):
                    recorded = getattr(invocation, data)()
                    kwargs["context"] = context.set_value(getattr(invocation, key), recorded, kwargs.get("context"))
                return original(self, *args, **kwargs)

            return begin

        return Patch(handler.TelemetryHandler, method, wrap)

    kinds = [
        ("inference", "CLIENT_INFERENCE_CONTEXT_KEY", "InferenceData"),
        ("embedding", "CLIENT_EMBEDDING_CONTEXT_KEY", "EmbeddingData"),
    ]
    patches = [quiet(*kind) for kind in kinds if hasattr(invocation, kind[1])]
    return [Patch(handler.TelemetryHandler, "__init__", _note_providers), *patches]

"""Keeping a client's own tracing, or the official instrumentor's, from writing a call a second time."""

from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry import context, trace
from turntrace import Config
lazy from opentelemetry.util.genai import invocation

from ._adapter import Adapter
from .patching import AnyPatch, Function, Patch

_handlers_providers: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def is_idle(provider: Any) -> bool:
    """Whether a library that traces to this provider would write nothing without turntrace."""
    return isinstance(provider, trace.ProxyTracerProvider) or type(provider).__module__.startswith("turntrace")


def needs_its_own_spans(config: Config, provider: Any) -> bool:
    """Whether this provider is to get a library's own span for a call, rather than ours in its place."""
    if is_idle(provider):
        return False
    if config.settings.get("run_id"):
        return True  # under `turntrace run` the app has not asked for our spans, so it keeps what it had
    if config.settings["tracer_provider"] is None and provider is trace.get_tracer_provider():
        return False  # it gets ours: the next turn finds it, if the app has only just set it
    return provider is not config.providers.of_the_host.get("traces")


def _note_provider(original: Function) -> Function:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _handlers_providers[self] = args[0] if args else kwargs.get("tracer_provider")

    return __init__


def quiet_official_instrumentor(adapter: Adapter, providers: tuple[str, ...], handler: Any) -> list[AnyPatch]:
    """Patches for `opentelemetry.util.genai.handler`, which writes no span if the context says that one is written."""

    def quiet(method: str, key: str, data: str) -> Patch:
        def wrap(original: Function) -> Function:
            def begin(self: Any, *args: Any, **kwargs: Any) -> Any:
                ours = (args[0] if args else kwargs.get("provider")) in providers
                theirs = _handlers_providers.get(self) or trace.get_tracer_provider()
                is_traced = ours and adapter.on and adapter.config.is_on("llm_request")
                if is_traced and not needs_its_own_spans(adapter.config, theirs):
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
    return [Patch(handler.TelemetryHandler, "__init__", _note_provider), *patches]

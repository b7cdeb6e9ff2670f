"""Where the adapter attaches to the client, and when it switches off the client's own tracing."""

import functools
from typing import Any

import anthropic
from opentelemetry import trace
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.apis import Messages
from turntrace_adapterkit.clients import Client, is_idle
from turntrace_adapterkit.patching import AnyPatch


class _Anthropic(Client):
    name = "anthropic"
    apis = frozendict({"/v1/messages": Messages})

    def provider(self, client: Any) -> str:
        kind: type = type(client)
        return _provider_of(kind)

    def prepare(self, client: Any, options: Any) -> None:
        """The client writes a span with the same usage as ours, unless the request has no span name."""
        if getattr(options, "span_name", None):
            provider = client.open_telemetry.get("tracer_provider") or trace.get_tracer_provider()
            if is_idle(provider):  # a provider of the app's gets what it would without turntrace
                options.span_name = None


@functools.lru_cache(maxsize=64)
def _provider_of(client: type) -> str:
    names = "".join(base.__name__ for base in client.__mro__)  # naming these classes would import them
    return "aws.bedrock" if "Bedrock" in names else "gcp.vertex_ai" if "Vertex" in names else "anthropic"


def patches(adapter: Adapter) -> list[AnyPatch]:
    client = _Anthropic(adapter, anthropic.Stream, anthropic.AsyncStream)
    return client.patches(anthropic.Anthropic, anthropic.AsyncAnthropic)

"""Where the adapter attaches to the client, and how it stands in for the client's own tracing."""

import functools
from typing import Any

import anthropic
from opentelemetry import propagate, trace
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.apis import Messages
from turntrace_adapterkit.clients import Client, ModelCall, is_idle, needs_its_own_spans
from turntrace_adapterkit.patching import AnyPatch


class _Anthropic(Client):
    name = "anthropic"
    apis = frozendict({"/v1/messages": Messages})

    def provider(self, client: Any) -> str:
        kind: type = type(client)
        return _provider_of(kind)

    def prepare(self, call: ModelCall, client: Any, options: Any) -> None:
        """The client writes a span with the same usage as ours, unless the request has no span name."""
        if not getattr(options, "span_name", None):
            return
        tracing = client.open_telemetry
        if not tracing["traces"]["enabled"]:
            return
        theirs = tracing.get("tracer_provider") or trace.get_tracer_provider()
        if needs_its_own_spans(call.span.config, theirs):
            return
        options.span_name = None
        if tracing["propagation"] and not is_idle(theirs):  # without turntrace, it would add no header
            headers = dict(options.headers or {})
            propagate.inject(headers, trace.set_span_in_context(call.span.otel))
            options.headers = headers


@functools.lru_cache(maxsize=64)
def _provider_of(client: type) -> str:
    names = "".join(base.__name__ for base in client.__mro__)  # naming these classes would import them
    return "aws.bedrock" if "Bedrock" in names else "gcp.vertex_ai" if "Vertex" in names else "anthropic"


def patches(adapter: Adapter) -> list[AnyPatch]:
    client = _Anthropic(adapter, anthropic.Stream, anthropic.AsyncStream)
    return client.patches(anthropic.Anthropic, anthropic.AsyncAnthropic)

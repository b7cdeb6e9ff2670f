"""Where the adapter attaches to the client, and how it stands in for the client's own tracing."""

from typing import Any

import anthropic
from opentelemetry import propagate, trace
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.apis import Messages
from turntrace_adapterkit.clients import Client, ModelCall
from turntrace_adapterkit.patching import AnyPatch


class _Anthropic(Client):
    name = "anthropic"
    apis = {"/v1/messages": Messages}  # noqa: RUF012

    def provider(self, client: Any) -> str:
        names = "".join(base.__name__ for base in type(client).__mro__)  # naming these classes would import them
        return "aws.bedrock" if "Bedrock" in names else "gcp.vertex_ai" if "Vertex" in names else "anthropic"

    def prepare(self, call: ModelCall, client: Any, options: Any) -> None:
        """The client writes a span with the same usage as ours, unless the request has no span name."""
        if not getattr(options, "span_name", None):
            return
        tracing, hosts = client.open_telemetry, call.span.config.providers.of_the_host.get("traces")
        if not tracing["traces"]["enabled"]:
            return
        theirs = tracing.get("tracer_provider") or trace.get_tracer_provider()
        # Without turntrace, neither of these would trace the call or add a header to it.
        idle = isinstance(theirs, trace.ProxyTracerProvider) or type(theirs).__module__.startswith("turntrace")
        if not idle and theirs is not hosts:
            return  # its spans go elsewhere
        options.span_name = None
        if not idle and tracing["propagation"]:
            headers = dict(options.headers or {})
            propagate.inject(headers, trace.set_span_in_context(call.span.otel))
            options.headers = headers


def patches(adapter: Adapter) -> list[AnyPatch]:
    client = _Anthropic(adapter, anthropic.Stream, anthropic.AsyncStream)
    return client.patches(anthropic.Anthropic, anthropic.AsyncAnthropic)

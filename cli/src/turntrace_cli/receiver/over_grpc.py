"""OTLP over gRPC. It needs the extra `grpc`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc  # type: ignore[import-untyped]

from turntrace_cli.receiver.intake import MAX_BODY_BYTES, Intake, Refusal

_SERVICES = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.so_reuseport", 0),  # by default it would share the port with another collector, and get half of the spans
    ("grpc.http2.bdp_probe", 0),  # a fixed, small window, so that the senders who wait keep their own bodies
)
_BODIES_AT_ONCE = 2


@contextmanager
def serving(port: int, intake: Intake) -> Iterator[int]:
    """Serve on both loopback addresses, and yield the port. Raises RuntimeError if it is in use."""
    with ThreadPoolExecutor(_BODIES_AT_ONCE) as workers:
        services = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.unary_unary_rpc_method_handler(partial(_export, intake, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        server = grpc.server(workers, services, options=_OPTIONS)
        port = server.add_insecure_port(f"localhost:{port}")
        server.start()
        try:
            yield port
        finally:
            server.stop(grace=2).wait()


def _export(intake: Intake, signal: str, body: bytes, call: grpc.ServicerContext) -> bytes:
    try:
        return intake.submit(signal, body).result().SerializeToString()
    except Refusal as refusal:
        intake.report(refusal)
        code = grpc.StatusCode.UNAVAILABLE if refusal.status == 503 else grpc.StatusCode.INVALID_ARGUMENT
        call.abort(code, refusal.reason)
        raise

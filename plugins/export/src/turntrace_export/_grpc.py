"""Posting OTLP over gRPC. It needs the extra `grpc`."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from ._answers import Answer, Verdict, success
from ._variables import OtlpVariables

_SERVICES = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService", "logs": "logs.v1.LogsService"}
_RETRIED = "CANCELLED,DEADLINE_EXCEEDED,RESOURCE_EXHAUSTED,ABORTED,OUT_OF_RANGE,UNAVAILABLE,DATA_LOSS"
_OPTIONS = (
    ("grpc.primary_user_agent", "turntrace"),
    # By itself, gRPC waits up to two minutes before it connects again. We have a back-off of our own.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


class GrpcTransport:
    """`url` stands in for the address in the variables."""

    def __init__(self, variables: OtlpVariables, url: str | None, timeout: float | None) -> None:
        url = url or variables.get("ENDPOINT") or "http://localhost:4317"
        parts = urlsplit(url)
        says_insecure = variables.get("INSECURE").lower()
        is_insecure = says_insecure == "true" if says_insecure else parts.scheme == "http"
        target = parts.netloc or url
        compression = grpc.Compression.Gzip if variables.get("COMPRESSION").lower() == "gzip" else None
        if is_insecure and parts.scheme not in ("https", "grpcs", "tls"):
            self._channel = grpc.insecure_channel(target, _OPTIONS, compression)
        else:
            self._channel = grpc.secure_channel(target, _credentials(variables), _OPTIONS, compression)
        self._export = self._channel.unary_unary(f"/opentelemetry.proto.collector.{_SERVICES[variables.signal]}/Export")
        self._headers, self._timeout = tuple(variables.headers.items()), timeout
        retried = variables.all.get("OTEL_PYTHON_EXPORTER_OTLP_GRPC_RETRYABLE_ERROR_CODES") or _RETRIED
        self._retried = retried.upper().replace(",", " ").split()

    def post(self, body: bytes) -> Answer:
        try:
            return success(self._export(body, metadata=self._headers, timeout=self._timeout))
        except grpc.RpcError as error:
            code, delay = error.code().name, _retry_delay(dict(error.trailing_metadata() or ()))
            # One code means both "slow down" and "too large". Only the words tell them apart.
            if code == "RESOURCE_EXHAUSTED" and not delay and "larger than max" in (error.details() or ""):
                return Answer(Verdict.TOO_LARGE, f"{code}, too large")
            if code in self._retried:
                return Answer(Verdict.TRY_LATER, code, delay)
            return Answer(Verdict.BAD_DATA if code == "INVALID_ARGUMENT" else Verdict.REFUSED, code)


def _credentials(variables: OtlpVariables) -> Any:
    paths = (variables.get(name) for name in ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE"))
    supplied = variables.credential_provider("GRPC")
    return supplied or grpc.ssl_channel_credentials(*(Path(path).read_bytes() if path else None for path in paths))


def _retry_delay(trailers: dict[str, bytes]) -> float:
    """Servers put it in the status's details, or in a trailer of its own."""
    info = RetryInfo()
    with suppress(DecodeError):
        info.ParseFromString(trailers.get("google.rpc.retryinfo-bin", b""))
        for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            detail.Unpack(info)
    return float(info.retry_delay.ToNanoseconds() / 1e9)

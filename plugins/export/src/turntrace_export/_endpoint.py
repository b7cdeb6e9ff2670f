"""The official OTLP exporters, as the standard variables describe them."""

import contextvars
import importlib
import importlib.util
import logging
import os
import re
import threading
from collections.abc import Sequence
from typing import Any

from opentelemetry import context

_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": ("log_exporter", "OTLPLogExporter"),
}
_PACKAGE = "opentelemetry.exporter.otlp.proto"
_CAUSES = (
    r"\[Errno -?\d+\] ([\w ]+)",
    r"\[SSL: (\w+)\]",
    r"(timed out|timeout)\b",
    r"code: (\d+, .*|StatusCode\.\w+)",
    r"reason: (.*)",
    r"Transient error (.*?) encountered",
)
_complaints: contextvars.ContextVar[list[str]] = contextvars.ContextVar("turntrace complaints")
_importing = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child would wait for ever on an import that another thread had begun
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


def variable(signal: str, name: str) -> str:
    own, shared = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    return os.environ.get(own, "").strip() or os.environ.get(shared, "").strip()


def chosen_exporters(signal: str) -> list[str]:
    return os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").lower().replace(",", " ").split()


def wants_otlp(signal: str) -> bool:
    chosen = chosen_exporters(signal)
    return any(name.startswith("otlp") for name in chosen) if chosen else bool(variable(signal, "ENDPOINT"))


def is_grpc(signal: str) -> bool:
    return variable(signal, "PROTOCOL").lower() == "grpc" or "otlp_proto_grpc" in chosen_exporters(signal)


class Endpoint:
    """Where one signal goes. The exporter's complaints are kept in `reason`, so that the user gets one message."""

    def __init__(self, signal: str, **options: Any) -> None:
        self._complaints: list[str] = []
        self._earlier: list[str] = []
        self._options = options
        self._is_grpc = is_grpc(signal)
        self._signal, self._package = signal, f"{_PACKAGE}.{'grpc' if self._is_grpc else 'http'}"
        self._pid = 0
        self._exporter: Any = None
        if self._is_grpc:
            if not importlib.util.find_spec(self._package):
                raise ImportError("OTLP over gRPC needs the package opentelemetry-exporter-otlp-proto-grpc")
            self.connect()  # now, since gRPC starts threads, and could not at exit

    def connect(self) -> None:
        """Left to the first batch, as the exporter's imports take longer than all the rest of `configure()`."""
        if self._pid != os.getpid():  # a fork must not share its parent's connection
            self._exporter, self._pid = self.new_exporter(), os.getpid()

    def new_exporter(self) -> Any:
        module, name = _EXPORTERS[self._signal]
        options = dict(self._options)
        with _importing:
            if not importlib.util.find_spec(f"{self._package}.{module}"):
                module = f"_{module}"  # the log exporter's name before 1.46
            for logger in module, "exporter":
                logging.getLogger(f"{self._package}.{logger}").addFilter(_keep_complaint)
            if not self._is_grpc and not any(re.search("OTEL_.*_CREDENTIAL_PROVIDER", name) for name in os.environ):
                import requests

                for late in "netrc", "encodings.idna":  # the first request would import them, outside the lock
                    importlib.import_module(late)
                options["session"] = requests.Session()
                options["session"].hooks["response"].append(_refuse_redirect)
            return getattr(importlib.import_module(f"{self._package}.{module}"), name)(**options)

    @property
    def reason(self) -> str:
        """The exporter's latest complaint, in short."""
        text = next(iter(self._complaints or self._earlier), "no answer")
        if found := next(filter(None, (re.search(cause, text) for cause in _CAUSES)), None):
            text = found[1].replace(", reason:", "")
        without_secrets = re.sub(r"\S+://\S+|['\"].*", "…", text)  # an address or a header may hold a key
        return "".join(filter(str.isprintable, without_secrets))[:200]

    def export(self, data: Any) -> bool:
        return contextvars.Context().run(self._export, data)

    def post(self, spans: Sequence[Any]) -> list[Any]:
        """Return the spans that were not taken. A batch that is refused is halved, if any span is taken at all."""
        if self.export(spans):
            return []
        # The exporters do not say why they failed. One small span tells a dead endpoint from a batch too large.
        probe = min(spans, key=lambda span: len(str(span.attributes)))
        if len(spans) == 1 or not self.export([probe]):
            return list(spans)
        rest = [span for span in spans if span is not probe]
        halves = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        return [span for half in halves if half for span in self.post(half)]

    def _export(self, data: Any) -> bool:
        complaints: list[str] = []
        self._earlier, self._complaints = self._complaints or self._earlier, complaints
        _complaints.set(complaints)
        context.attach(context.set_value("suppress_instrumentation", True))  # our own requests make no spans
        try:
            self.connect()
            if self._exporter.export(data).name == "SUCCESS":
                return True
        except Exception as error:
            complaints.append(type(error).__name__)
        return False


def _refuse_redirect(response: Any, **_: object) -> None:
    # The exporter follows no redirect, yet counts one as a delivery.
    if 300 <= response.status_code < 400:
        raise ValueError(f"the endpoint answers with a redirect ({response.status_code})")


def _keep_complaint(record: logging.LogRecord) -> bool:
    complaints = _complaints.get(None)
    if complaints is not None:
        complaints.append(record.getMessage())
    return complaints is None

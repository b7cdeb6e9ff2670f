"""An OTLP/HTTP collector on loopback that can misbehave."""

import gzip
import socket
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

UNPACK = {"gzip": gzip.decompress, "deflate": zlib.decompress}
REQUESTS = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}


def spans_of(request):
    return [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]


class Collector:
    """`answer` is a status, "hang", or a function from the signal and the body to either.

    Every answer has `reply_headers` and `reply_body`. `tls` is the server's SSL context.
    """

    def __init__(self, answer=200, tls=None):
        self.answer, self.tls = answer, tls
        self.reply_headers, self.reply_body = {"location": "/login"}, b""
        self.requests = []  # the time and the path of each
        self.delay = 0
        self.taken = {signal: [] for signal in REQUESTS}
        self.headers = {}
        self.port = 0
        self._server = None
        self.listen()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.traces_env = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{self.url}/v1/traces"}
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}

    @property
    def spans(self):
        return [span for request in self.taken["traces"] for span in spans_of(request)]

    @property
    def records(self):
        groups = [group for request in self.taken["logs"] for group in request.resource_logs]
        return [record for group in groups for scope in group.scope_logs for record in scope.log_records]

    @property
    def metrics(self):
        groups = [group for request in self.taken["metrics"] for group in request.resource_metrics]
        return [metric for group in groups for scope in group.scope_metrics for metric in scope.metrics]

    def take(self, signal, request):
        self.taken[signal].append(request)

    def listen(self):
        collector = self
        connections = self._connections = []
        closed = self._closed = threading.Event()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                connections.append(self.connection)
                with suppress(OSError):
                    super().handle()

            def do_POST(self):
                length = int(self.headers["content-length"])
                if len(body := self.rfile.read(length)) < length:
                    return
                collector.requests.append((time.monotonic(), self.path))
                signal, answer = self.path.rpartition("/")[2], collector.answer
                answer = answer(signal, body) if callable(answer) else answer
                if answer == "hang":
                    self.close_connection = True
                    while collector.answer == "hang" or callable(collector.answer):
                        if closed.wait(0.05):
                            break
                    return
                time.sleep(collector.delay)
                if answer == 200:
                    collector.headers = self.headers
                    unpack = UNPACK.get(self.headers["content-encoding"], bytes)
                    collector.take(signal, REQUESTS[signal].FromString(unpack(body)))
                self.send_response(answer)
                self.send_header("content-length", str(len(collector.reply_body)))
                for name, value in collector.reply_headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(collector.reply_body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        """From now on, connections are refused."""
        if server := self._server:
            self._server = None
            self._closed.set()
            server.shutdown()
            server.server_close()
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

"""An OTLP/HTTP endpoint on loopback that decodes what it gets. A path's first part names the sender."""

import threading
from collections import Counter, defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/v1/traces"):
            resources = ExportTraceServiceRequest.FromString(body).resource_spans
            spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
            with self.server.lock:
                self.tally().update(
                    spans=len(spans),
                    roots=sum(not span.parent_span_id for span in spans),
                    attributes=sum(len(span.attributes) for span in spans),
                )
        self.answer(b"")

    def do_GET(self):
        self.answer(b"%d" % self.tally()["spans"])

    def tally(self):
        return self.server.tallies[self.path.split("/")[1]]

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    """Yield the sink's address, and each sender's counts."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tallies, server.lock = defaultdict(Counter), threading.Lock()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.tallies
        finally:
            server.shutdown()

"""The receiver as `listen` and `run` use it: log records, gRPC, and many large senders."""

import json
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
from turntrace_cli.receiver import batches, server
from turntrace_export import files, otlp
from turntrace_export.otlp import protobuf

from tests.export.sandbox import eventually

SPAN = otlp.Record("ab" * 16, "cd" * 8, name="span", start_time_unix_nano=1, end_time_unix_nano=2)
LOG = otlp.LogRecord(time_unix_nano=1, event_name="api_request", attributes=otlp.wrapped({"tokens": 7}))


@contextmanager
def receiving(keep, **options):
    warnings = []
    with server.serving(server.bind(0), keep, warnings.append, **options) as addresses:
        yield addresses, warnings


def post(url, body, content_type="application/json"):
    with requests.Session() as session:
        session.trust_env = False
        return session.post(url, body, headers={"content-type": content_type}, timeout=60).status_code


def test_log_records_are_stored_apart_from_spans(tmp_path):
    store = batches.Store(tmp_path, 1, print, run_id="0123abcd")
    with receiving(lambda batch: store.write(batch.spans, batch.logs)) as (at, _):
        assert post(f"{at.http}/v1/logs", next(otlp.json_lines([LOG])).data) == 200
        assert post(f"{at.http}/v1/logs", protobuf.encode_logs([LOG]), "application/x-protobuf") == 200
        assert post(f"{at.http}/v1/traces", next(otlp.json_lines([SPAN])).data) == 200
    (logs,), (spans,) = tmp_path.glob("*.logs"), tmp_path.glob("*.jsonl")
    stored = [log for request in otlp.decode_json(logs.read_bytes()) for log in request.logs()]
    assert [(log.event_name, otlp.plain(log.attributes)) for log in stored] == [("api_request", {"tokens": 7})] * 2
    assert list(json.loads(spans.read_bytes())) == ["resourceSpans"]
    assert set(files.files_of_run(tmp_path, "0123abcd")) == {logs, spans}


def test_a_null_unknown_fields_and_a_26_mb_batch_are_taken():
    kept = []
    span = {"traceId": "ab", "spanId": "cd", "name": None, "attributes": None}
    large = {**span, "attributes": [{"key": "k", "value": {"stringValue": "x" * 26_000_000}}]}
    with receiving(kept.append) as (at, _):
        for body in [{"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]} for each in (span, large)] + [{"new": 1}]:
            assert post(f"{at.http}/v1/traces", json.dumps(body)) == 200
    assert [len(batch.spans) for batch in kept] == [1, 1]


def test_large_senders_wait_their_turn_so_that_memory_stays_bounded():
    body = next(otlp.json_lines([SPAN])).data.ljust(2_000_000)
    gate, kept = threading.Event(), []

    def keep(batch):
        gate.wait(60)
        kept.append(batch.spans)

    def send(url):
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
            head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            begun.append(True)
            connection.sendall(body)
            return connection.recv(12)

    begun = []
    with receiving(keep) as (at, _), ThreadPoolExecutor(40) as pool:
        tracemalloc.start()
        try:
            answers = pool.map(send, [at.http] * 40)
            eventually(lambda: len(begun) == 40)
            gate.set()
            assert set(answers) == {b"HTTP/1.1 200"}
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert len(kept) == 40 and peak < 20 * len(body)


def test_the_official_grpc_exporter_is_received():
    exporters = pytest.importorskip("opentelemetry.exporter.otlp.proto.grpc.trace_exporter")
    from opentelemetry.sdk.trace import TracerProvider, export

    kept, provider = [], TracerProvider(shutdown_on_exit=False)
    with receiving(kept.append, grpc_port=0) as (at, _):
        provider.add_span_processor(export.SimpleSpanProcessor(exporters.OTLPSpanExporter(at.grpc)))
        provider.get_tracer("agent").start_span("large", attributes={"k": "x" * 5_000_000}).end()
        provider.shutdown()
    assert [span.name for batch in kept for span in batch.spans] == ["large"]


def test_a_grpc_port_that_is_taken_leaves_http_working():
    pytest.importorskip("grpc")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with receiving(print, grpc_port=port) as (at, warnings):
            assert at.grpc is None and str(port) in warnings[0] and post(f"{at.http}/v1/traces", "{}") == 200

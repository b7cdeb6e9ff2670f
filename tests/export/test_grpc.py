import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.export.collector import spans_of
from tests.export.sandbox import labels

grpc = pytest.importorskip("grpc")

SPANS = "configure()\nfor _ in range(40): tool('a').end()\nturntrace.flush()\n"


class Service:
    def __init__(self):
        self.spans, self.calls, self.headers = [], 0, {}
        self.answer = lambda call: ExportTraceServiceResponse()

    def Export(self, request, call):
        self.calls, self.headers = self.calls + 1, dict(call.invocation_metadata())
        answer = self.answer(call)
        self.spans += spans_of(request)
        return answer


@pytest.fixture
def service():
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import add_TraceServiceServicer_to_server

    server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", 50_000)])
    add_TraceServiceServicer_to_server(service := Service(), server)
    service.env = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
    }
    server.start()
    yield service
    server.stop(0).wait()


def test_spans_arrive_with_the_headers_and_a_batch_over_the_servers_limit_is_halved(box, service):
    code = "configure()\nfor _ in range(40): tool('a' * 2000).end()\nturntrace.flush()"
    result = box.run(code, **service.env, OTEL_EXPORTER_OTLP_HEADERS="X-Team=blue")
    assert (len(service.spans), service.headers["x-team"], result.stderr) == (40, "blue", "") and service.calls > 1


def test_rejected_spans_are_counted(box, service):
    service.answer = lambda call: ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    result = box.run(SPANS + "import turntrace_export\nprint(turntrace_export.lost_spans())", **service.env)
    assert result.stdout == f"{service.calls}\n" and "rejected 1 span" in result.stderr


@pytest.mark.parametrize("code", ["UNAUTHENTICATED", "RESOURCE_EXHAUSTED"])
def test_a_refusal_or_a_long_pause_costs_one_call_and_send_delivers_later(box, service, code):
    def decline(call):
        status = Status()
        status.details.add().Pack(RetryInfo(retry_delay={"seconds": 60}))
        call.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        call.abort(grpc.StatusCode[code], "no")

    accept, service.answer = service.answer, decline
    assert code in box.run("configure()\ntool('a').end()\nturntrace.flush()\ntime.sleep(0.7)", **service.env).stderr
    assert service.calls == 1
    service.answer = accept
    assert box.turntrace("send", **service.env).returncode == 0 and labels(service.spans) == ["a"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_after_the_parent_has_sent_delivers_too(box, service):
    box.run(SPANS + "if os.fork(): os.wait()\nelse: tool('child').end()", **service.env)
    assert "child" in labels(service.spans) and len(service.spans) == 41

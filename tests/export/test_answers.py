"""What becomes of a batch for each answer of the endpoint."""

import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.export.sandbox import eventually, labels

ONE_BATCH = """
import turntrace_export
configure()
for name in "abc":
    tool(name).end()
turntrace.flush()
print(turntrace_export.lost_spans(), flush=True)
"""
REJECTION = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too\nold\x1b"})
REJECTIONS = {
    "application/x-protobuf": REJECTION.SerializeToString(),
    "application/json": b'{"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old"}}',
}


@pytest.mark.parametrize("content_type", REJECTIONS)
def test_rejected_spans_are_counted_and_their_batch_is_recorded_but_not_sent_again(box, collector, content_type):
    collector.reply_headers, collector.reply_body = {"content-type": content_type}, REJECTIONS[content_type]
    result = box.run(ONE_BATCH, **collector.traces_env)
    (message,) = result.stderr.splitlines()
    assert result.stdout == "2\n" and "rejected 2 spans (too old)" in message
    assert labels(box.spans("*[0-9].jsonl")) == ["a", "b", "c"]
    assert "Nothing to send" in box.turntrace("send", **collector.env).stdout and len(collector.requests) == 1

    named = box.turntrace("send", ".turntrace", **collector.env)
    assert (named.returncode, named.stdout) == (1, "Sent 1 span.\n") and "rejected 2 spans (too old)" in named.stderr


@pytest.mark.parametrize(
    "body", [b"OK", ExportTraceServiceResponse(partial_success={"error_message": "a hint"}).SerializeToString()]
)
def test_a_success_that_rejects_nothing_is_a_success_whatever_it_says(box, collector, body):
    collector.reply_body = body
    result = box.run(ONE_BATCH, **collector.traces_env)
    assert (result.stdout, result.stderr, box.lines()) == ("0\n", "", [])


@pytest.mark.parametrize(
    ("status", "retry_after"),
    [(429, "60"), (503, formatdate(time.time() + 86_400, usegmt=True)), (400, ""), (307, ""), (500, "")],
    ids=["429 with seconds", "503 with a date", "400", "307", "500"],
)
def test_a_refusal_or_a_long_pause_costs_one_request_however_often_the_agent_flushes(
    box, collector, status, retry_after
):
    collector.answer = status
    collector.reply_headers["retry-after"] = retry_after
    result = box.run(ONE_BATCH + "for _ in range(5): time.sleep(0.2); turntrace.flush()", **collector.traces_env)
    (message,) = result.stderr.splitlines()
    assert len(collector.requests) == 1 and str(status) in message and result.stdout == "0\n"
    assert labels(box.spans("*.unsent.jsonl")) == ["a", "b", "c"]


def test_later_batches_are_sent_after_one_was_refused(box, collector):
    collector.answer = lambda signal, body: 200 if b"later" in body else 400
    box.run(ONE_BATCH + "tool('later').end()", **collector.traces_env)
    assert labels(collector.spans) == ["later"] and labels(box.spans("*.unsent.jsonl")) == ["a", "b", "c"]


def test_retries_come_no_sooner_than_retry_after_and_the_back_off_allow(box, collector):
    def answer(signal, body):
        collector.reply_headers = {"retry-after": "1"} if len(collector.requests) == 1 else {}
        return 429 if len(collector.requests) < 3 else 200

    collector.answer = answer
    box.start("configure()\ntool('a').end()\ninput()", **collector.traces_env)
    eventually(lambda: collector.spans and not box.lines())
    asked, backed_off = (later - earlier for (earlier, _), (later, _) in pairwise(collector.requests))
    assert asked >= 1 and backed_off >= 0.6


def test_an_endpoint_that_finds_everything_too_large_is_not_asked_for_each_span(box, collector):
    collector.answer = 413
    box.run("configure()\nfor _ in range(40): tool('a').end()", **collector.traces_env)
    assert len(collector.requests) <= 14 and len(box.span_ids("*.unsent.jsonl")) == 40


def test_a_message_gives_away_neither_the_address_nor_a_header(box, collector):
    collector.close()
    url = collector.url.replace("://", "://user:secret@") + "/secret?key=secret"
    result = box.run(ONE_BATCH, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=url, OTEL_EXPORTER_OTLP_HEADERS="key=secret")
    assert "Connection refused" in result.stderr and "secret" not in result.stderr

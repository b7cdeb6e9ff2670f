"""A marker that is planted wherever run-time data can enter is in no byte that is written or sent."""

from pathlib import Path

from turntrace_export.otlp import Attribute, LogRecord, Record, Resource, Scope, Status, Value, plain, protobuf, wrapped
from turntrace_export.privacy import RecordScreen

from tests.export.sandbox import finish

MARKER = "zebra4111fish"
PROGRAM = str(Path(__file__).with_name("marker_program.py"))


def plant(box, **env):
    result = finish(box.spawn([PROGRAM], MARKER=MARKER, **env))
    assert result.returncode == 0, result.stderr
    return result


def test_the_marker_reaches_no_file_collector_or_message(box, collector):
    result = plant(box, **collector.env, TURNTRACE_RECORD_DIR=".turntrace")

    assert len(collector.spans) == len(box.spans()) >= 30 * 6
    assert collector.records and collector.metrics
    for signal, requests in collector.taken.items():
        assert not any(MARKER.encode() in request.SerializeToString() for request in requests), signal
    assert not any(MARKER.encode() in file.read_bytes() for file in box.folder.iterdir())
    assert MARKER not in result.stderr
    assert result.stderr.count("allow_attributes") == 1


def test_the_marker_does_not_pass_the_receivers_gate_from_a_sender_that_captures_everything(box, collector):
    plant(box, SEND_UNGATED_TO=collector.env["OTEL_EXPORTER_OTLP_ENDPOINT"], TURNTRACE_CAPTURE_CONTENT="true")
    bodies = [request.SerializeToString() for requests in collector.taken.values() for request in requests]
    spans = [span for body in bodies for span in protobuf.decode_spans(body)]
    assert len(spans) >= 30 * 5
    assert sum(MARKER in repr(span) for span in spans) >= 30 * 5

    RecordScreen().screen(spans, [])
    assert [span for span in spans if MARKER in repr(span)] == []


def test_a_received_log_record_resource_and_repeated_key_pass_the_gate(monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=two words")
    resource = Resource(wrapped({"team": "two words", "note": MARKER, "process.command_args": ["-p", MARKER]}))
    repeated = [Attribute("note", Value.of(MARKER)), Attribute("note", Value.of(1))]
    log = LogRecord(severity_number=17, body=Value.of({"text": MARKER}), attributes=repeated, resource=resource)

    RecordScreen().screen([], [log])
    assert MARKER not in repr(log)
    assert plain(resource.attributes)["team"] == "two words"


def test_a_turntrace_sender_keeps_its_errors_words_but_not_a_plugins_captured_field():
    words = "order … was not found"
    given = {"exception.message": words, "code.line.number": 3, "q": MARKER, "turntrace.content.keys": ["q"]}
    span = Record(attributes=wrapped(given), status=Status(2, words), scope=Scope("turntrace"))

    RecordScreen().screen([span], [])
    assert plain(span.attributes) == given | {"q": "…"}
    assert span.status.message == words


def test_the_receiver_keeps_content_on_request():
    log = LogRecord(body=Value.of(MARKER), attributes=wrapped({"prompt": MARKER, "note": MARKER}))
    RecordScreen(capture_content=True).screen([], [log])
    assert (log.body.plain(), plain(log.attributes)) == (MARKER, {"prompt": MARKER, "note": MARKER})

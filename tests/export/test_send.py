import gzip
import json

import pytest

from tests.export.sandbox import attributes, by_label, eventually, labels

RICH = """
configure()
with interaction(), tool("agent"), subagent("worker", kind="fork"):
    with trace.get_tracer("library", "2", schema_url="urn:schema").start_as_current_span("foreign") as span:
        span.set_attributes({"int": -1, "float": 0.5, "bool": False, "list": ["é"], "empty": ""})
        span.add_event("event", {"a": 1})
    tool("failing").end(error="no")
"""


def record_unsent(box, code=RICH):
    box.run(code)
    (file,) = box.folder.glob("*.jsonl")
    return file.rename(file.with_suffix(".unsent.jsonl"))


def test_send_delivers_the_unsent_spans_unchanged_and_a_second_has_nothing_to_do(box, collector):
    unsent = record_unsent(box)
    expected = {span.span_id: span for span in box.spans()}
    box.run("configure()\ntool('only recorded').end()")
    with unsent.open("a") as file:
        file.write('{"resourceSpans":[{"reso')

    first = box.turntrace("send", "--endpoint", collector.url)
    assert (first.returncode, first.stdout, first.stderr) == (0, "Sent 5 spans.\n", "")
    assert {span.span_id: span for span in collector.spans} == expected
    assert collector.headers["content-type"] == "application/x-protobuf"
    assert unsent.with_name(unsent.name.replace(".unsent", "")).exists()

    second = box.turntrace("send", **collector.env)
    assert second.returncode == 0 and "Nothing to send" in second.stdout and len(collector.spans) == 5


def test_send_halves_a_large_batch_and_keeps_only_the_span_that_is_too_large_alone(box, collector):
    record_unsent(box, "configure()\nfor n in [1] * 300 + [9000] + [1] * 300: tool('x' * n).end()")
    collector.answer = lambda signal, body: 413 if len(body) > 8000 else 200
    result = box.turntrace("send", **collector.env)
    assert result.returncode == 1 and "413" in result.stderr
    assert labels(collector.spans) == ["x"] * 600
    assert labels(box.spans("*.unsent.jsonl")) == ["x" * 9000]


def test_a_send_that_fails_says_why_and_leaves_the_file(box, collector):
    unsent = record_unsent(box)
    collector.answer = 401
    result = box.turntrace("send", "--dir", ".turntrace", **collector.env)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and "401" in message and unsent.exists()


def test_send_beside_a_process_that_is_still_writing_loses_nothing(box, collector):
    collector.answer = 500
    process = box.start(
        """
        import threading
        configure()
        threading.Thread(target=input, daemon=True).start()
        count = 0
        while any(thread.name.endswith("(input)") for thread in threading.enumerate()):
            tool("bash").end()
            count += 1
            time.sleep(0.001)
        print(count)
        """,
        **collector.env,
    )
    eventually(box.lines)
    other = type(collector)()
    try:
        assert box.turntrace("send", **other.env).returncode == 0
        count = int(process.communicate("\n")[0])
        assert box.turntrace("send", **other.env).returncode == 0
    finally:
        other.close()
    assert len({span.span_id for span in other.spans}) == count


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\r\n" + text.replace("\n", "\r\n\r\n").encode() + b'{"resourceLogs":[]}',
        lambda text: "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()).encode(),
    ],
    ids=["byte-order mark", "UTF-16", "gzip", "CRLF and logs", "indented"],
)
def test_a_named_file_is_sent_however_it_was_saved_and_is_left_alone(box, collector, save):
    (box.path / "saved.json").write_bytes(saved := save(record_unsent(box).read_text(encoding="utf-8")))
    result = box.turntrace("send", "saved.json", **collector.env)
    assert (result.returncode, len(collector.spans)) == (0, 5)
    assert (box.path / "saved.json").read_bytes() == saved


def test_send_names_what_is_wrong(box, collector):
    (box.path / "notes.json").write_text('{"hello": 1}')
    for arguments, cause in [
        (["notes.json"], "--endpoint"),
        (["notes.json", "--endpoint", "localhost:4318"], "http://"),
        (["notes.json", "--endpoint", collector.url], "notes.json: not all could be read: not a trace"),
        (["missing.jsonl"], "does not exist"),
    ]:
        result = box.turntrace("send", *arguments)
        assert result.returncode == 2 and cause in result.stderr


def test_send_finds_the_one_span_that_makes_a_batch_invalid(box, collector):
    record_unsent(box, "configure()\nfor name in ['good'] * 40 + ['poison'] + ['good'] * 40: tool(name).end()")
    collector.answer = lambda signal, body: 400 if b"poison" in body else 200
    result = box.turntrace("send", **collector.env)
    assert result.returncode == 1 and "400" in result.stderr
    assert labels(collector.spans) == ["good"] * 80 and labels(box.spans("*.unsent.jsonl")) == ["poison"]


def test_a_send_that_stops_half_way_does_not_repeat_what_was_delivered(box, collector):
    record_unsent(box, "configure()\nfor _ in range(1200): tool('bash').end()")
    collector.reply_headers = {"retry-after": "60"}
    collector.answer = lambda signal, body: 429 if collector.spans else 200
    assert box.turntrace("send", **collector.env).returncode == 1 and len(collector.requests) == 2
    collector.answer = 200
    assert box.turntrace("send", **collector.env).returncode == 0
    assert len(collector.spans) == len({span.span_id for span in collector.spans}) == 1200


def test_send_takes_every_spelling_that_show_reads(box, collector):
    times = {"startTimeUnixNano": 1, "endTimeUnixNano": "2"}
    spans = [
        {"traceId": "AAAAAAAAAAAAAAAAAAAAqw==", "spanId": "AAAAAAAAAAE=", "name": "base64", "kind": "SPAN_KIND_SERVER"},
        {"traceId": "AB", "spanId": "2", "parentSpanId": "1", "name": "short", "kind": "SPAN_KIND_UNSPECIFIED"},
        {"traceId": "ab", "spanId": "no-hex", "parentSpanId": "", "name": "linked", "links": [{}]},
        {"traceId": "ab", "spanId": "4", "parentSpanId": "no-hex", "name": "failed", "status": {"code": "ERROR"}},
    ]
    document = {"batches": [{"scopeSpans": [{"spans": [span | times for span in spans]}]}]}
    (box.path / "other.json").write_text(json.dumps(document))
    assert box.turntrace("send", "other.json", **collector.env).stdout == "Sent 4 spans.\n"
    sent = by_label(collector.spans)
    assert {span.trace_id for span in sent.values()} == {(0xAB).to_bytes(16)}
    assert sent["short"].parent_span_id == sent["base64"].span_id == (1).to_bytes(8)
    assert sent["failed"].parent_span_id == sent["linked"].span_id and len(sent["linked"].span_id) == 8
    assert (sent["base64"].kind, sent["failed"].status.code, len(sent["linked"].links)) == (2, 2, 1)


def test_send_delivers_what_a_killed_process_had_open_and_nothing_while_it_lives(box, collector):
    code = "configure()\nwith interaction():\n    tool('done').end()\n    with tool('stuck'): input()"
    process = box.start(code, **collector.traces_env)
    eventually(lambda: collector.spans and labels(box.spans("*.open")) == ["interaction", "stuck"])
    assert "Nothing to send" in box.turntrace("send", **collector.env).stdout
    process.kill()
    process.wait()
    assert [turn["outcome"] for turn in box.turns()] == ["lost"]

    assert box.turntrace("send", **collector.env).stdout == "Sent 2 spans.\n"
    outcomes = {name: attributes(span).get("turntrace.outcome") for name, span in by_label(collector.spans).items()}
    assert outcomes == {"done": None, "stuck": "lost", "interaction": "lost"}
    assert "Nothing to send" in box.turntrace("send", **collector.env).stdout

import base64
import gzip
import json
import os
import random
import subprocess
import sys
import threading
import tracemalloc
from compression import zstd

import pytest
from turntrace_analysis.reading import files, reader, workers

from tests.cli.made import as_json, document, lines, nanos, raw, recording, run, shape, span, turn, turns

SPANS = turn(0) + turn(2000, "s2")
CLEAN = lines(SPANS)
NAN = '{"key": "score", "value": {"doubleValue": NaN}}, {"key": "text", "value": {"stringValue": "\\ud83d"}}, '


def with_ids(spell):
    keys = ("traceId", "spanId", "parentSpanId")
    return lines([{key: spell(value) if key in keys else value for key, value in each.items()} for each in SPANS])


def with_numbers():
    return lines([{key: int(value) if key.endswith("Nano") else value for key, value in s.items()} for s in SPANS])


BATCHES = [zstd.compress(line.encode()) for line in CLEAN.splitlines()]
COLLECTED = b"".join(len(batch).to_bytes(4) + batch for batch in BATCHES)
SAVED_AS = {
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN.encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n\n"),
    "no last newline": CLEAN.rstrip(),
    "no newlines": CLEAN.replace("\n", ""),
    "indented": json.dumps(document(SPANS), indent=2),
    "indented by nothing": json.dumps(document(SPANS), indent=0),
    "indented, one after another": "\n".join(json.dumps(document([each]), indent=2) for each in SPANS),
    "an array": "[\n" + ",\n".join(CLEAN.splitlines()) + "\n]",
    "reversed": lines(SPANS[::-1]),
    "repeated": CLEAN + lines(SPANS[::-1], 5),
    "a torn last line": CLEAN + CLEAN[:150],
    "a torn line, then more": CLEAN[:150] + "\n" + CLEAN,
    "a torn line that runs into the next": CLEAN[:150] + CLEAN,
    "two files with marks, joined": ("\ufeff" + lines(SPANS[:3]) + "\ufeff" + lines(SPANS[3:])).encode(),
    "logs and metrics among them": '{"resourceLogs": []}\n' + CLEAN + '{"resourceMetrics": []}\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip without its end": gzip.compress(CLEAN.encode())[:-8],
    "zstd": zstd.compress(CLEAN.encode()),
    "the Collector's zstd": COLLECTED,
    "the Collector's zstd, with a batch just begun": COLLECTED + COLLECTED[:10],
    "upper-case ids": with_ids(str.upper),
    "base64 ids": with_ids(lambda text: base64.b64encode(bytes.fromhex(text)).decode()),
    "numbers as numbers": with_numbers(),
    "Tempo": CLEAN.replace("resourceSpans", "batches").replace("scopeSpans", "instrumentationLibrarySpans"),
    "Tempo's API": json.dumps({"trace": document(SPANS)}),
    "Jaeger's API": json.dumps({"result": document(SPANS)}),
    "nulls": CLEAN.replace('"name":', '"status": null, "links": null, "name":'),
    "NaN and a lone surrogate": CLEAN.replace('"attributes": [', '"attributes": [' + NAN),
}


@pytest.mark.parametrize("block_bytes", [100, files.BLOCK_BYTES])
@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_gives_the_same_answer_however_it_was_saved(how, block_bytes, tmp_path, monkeypatch):
    expected = turns(spans=SPANS)
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    data = SAVED_AS[how] if isinstance(SAVED_AS[how], bytes) else SAVED_AS[how].encode()
    (tmp_path / "saved").write_bytes(data)
    assert len(expected) == 2
    assert turns(tmp_path / "saved") == turns("-", input=data) == expected


@pytest.mark.parametrize("seed", range(5))
def test_spans_shuffled_and_repeated_over_files_give_the_same_answers(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    spans = [each for number in range(30) for each in turn(number * 2000, wait=number)]
    commands = [("show",), ("show", "--all"), ("show", "--slowest", 3), ("stats",), ("check",)]
    expected = [as_json(*command, spans=spans) for command in commands]
    mixed = spans + chance.sample(spans, 40)
    chance.shuffle(mixed)
    for number in range(4):
        recording(tmp_path, mixed[number::4], pid=number, each=3)
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    assert [as_json(*command, tmp_path) for command in commands] == expected


def test_several_processes_give_the_same_answers_as_one(tmp_path, monkeypatch):
    spans = [each for number in range(60) for each in turn(number * 2000, wait=number)]
    del spans[4]  # a fault for `check`
    recording(tmp_path, [each for number, each in enumerate(spans) if number % 7], pid=1, each=5)
    with recording(tmp_path, spans[::7] + spans[:20], pid=2, each=5).open("a") as file:
        file.write("damage\n")
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    alone = [run(command, tmp_path, "--json").output for command in ("stats", "check")]
    monkeypatch.setattr(workers, "worth_starting", lambda size: 2)
    assert [run(command, tmp_path, "--json").output for command in ("stats", "check")] == alone
    assert "missing_parent" in alone[1]
    assert "line 16: not JSON" in alone[0]


def test_only_traces_that_are_not_yet_whole_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    recording(tmp_path, [each for number in range(200) for each in turn(number * 2000)], each=5)
    source = reader.Reader([tmp_path])
    next(source.traces())
    tracemalloc.start()
    count = sum(1 for _ in source.traces())
    _, streamed = tracemalloc.get_traced_memory()
    held = list(source.traces())
    _, whole = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == len(held) == 200
    assert streamed < whole / 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,age\nx,1\n", "begins with 'name,age'"),
        (b"[INFO] started\n" * 1000, "begins with '[INFO] started'"),
        (b"\n\x85\x02\n\x1c\x00", "binary"),
        (b'{"name": "package"}', 'no "resourceSpans"'),
        (b"[1, 2]", "not JSON"),
        (b'{"a": 1,, }', "not valid JSON"),
        (b'{"data": [{"spans": [{"operationName": "x"}]}]}', "Jaeger"),
        (b'{"resourceSpans": 3}', "Expected `array | null`, got `int`"),
        (CLEAN[:100].encode(), "cut short"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b"\x1f\x8b not gzip", "cannot be unpacked"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 40, "cannot be unpacked"),
        (b'{"resourceLogs": []}', "no spans, only logs"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("command", ["show", "stats", "check"])
def test_a_file_that_is_not_a_trace_is_refused_by_name_with_the_cause(command, content, cause, tmp_path):
    (tmp_path / "mine.json").write_bytes(content)
    result = run(command, tmp_path / "mine.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "mine.json" in result.stderr
    assert cause in result.stderr


def test_a_missing_file_is_named(tmp_path):
    result = run("show", tmp_path / "gone.jsonl")
    assert result.exit_code == 2
    assert "gone.jsonl: No such file" in result.stderr


def test_a_document_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 2**17)
    (tmp_path / "big.json").write_text(json.dumps(document(SPANS * 200)))
    assert "big.json: holds a JSON document of over" in run("show", tmp_path / "big.json").stderr


def test_a_damaged_line_is_skipped_and_named_but_a_recordings_torn_end_is_not(tmp_path):
    good = CLEAN.splitlines(keepends=True)
    recording(tmp_path, []).write_text("".join([*good[:2], '{"resourceSpans": oops}\n', *good[2:], good[0][:99]]))
    result = run("stats", tmp_path)
    assert result.stdout.startswith("2 turns")
    [warning] = result.stderr.splitlines()
    assert "0001.jsonl, line 3: not valid JSON" in warning


def test_other_files_in_a_folder_are_skipped(tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / "a.jsonl.gz").write_bytes(SAVED_AS["gzip"])
    (tmp_path / "package.json").write_text('{"name": "x"}')
    (tmp_path / "README.md").write_text("hello")
    result = run("stats", tmp_path)
    assert result.stdout.startswith("2 turns")
    [warning] = result.stderr.splitlines()
    assert "package.json is not a trace" in warning


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(CLEAN,), daemon=True).start()
    assert len(turns(tmp_path / "pipe")) == 2


def test_with_no_path_the_recording_folder_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TURNTRACE_RECORD_DIR", raising=False)
    assert "turntrace run your_agent.py" in run("show").stderr
    for name, session in (".turntrace", "default"), ("elsewhere", "chosen"):
        (tmp_path / name).mkdir()
        recording(tmp_path / name, turn(session=session))
    assert turns()[0]["session_id"] == "default"
    assert turns(env={"TURNTRACE_RECORD_DIR": "elsewhere"})[0]["session_id"] == "chosen"


def test_the_javascript_sdks_own_serialisation_is_read_beside_its_logs_and_metrics():
    def node_span(name, start, end, span_id, parent=None, **keys):
        made = {"_spanContext": {"traceId": "ab" * 16, "spanId": span_id * 16}, "name": name, "attributes": keys}
        made |= {"startTime": divmod(nanos(start), 10**9), "endTime": divmod(nanos(end), 10**9), "status": {"code": 0}}
        return made | ({"parentSpanContext": {"spanId": parent * 16}} if parent else {})

    documents = [
        {"_spanContext": {"traceId": "ab" * 16, "spanId": "1" * 16}, "_hrTime": [1, 2], "instrumentationScope": {}},
        node_span("qwen-code.llm_request", 0, 70, "2", "1", **{"gen_ai.usage.input_tokens": 5}),
        {"resource": {}, "scopeMetrics": []},
        node_span("qwen-code.interaction", 0, 100, "1"),
    ]
    [found] = turns("-", input="\n".join(json.dumps(each, indent=2) for each in documents))
    assert shape(found) == ("interaction", "llm_request")
    assert (found["time_ms"]["model"], found["usage"]["input_tokens"]) == (70, 5)


@pytest.mark.parametrize("command", [("show",), ("show", "--json"), ("show", "--no-fold"), ("stats",), ("check",)])
def test_a_very_deep_tree_gets_an_answer(command):
    spans = [span("interaction", 0, 10_000)]
    for level in range(1, 3000):
        spans.append(span(["tool", "subagent", "llm_request"][level % 3], level, 10_000 - level, spans[-1]))
    if "--no-fold" in command:
        spans = spans[:1200]
    result = run(*command, spans=spans)
    assert result.exit_code == 0
    assert result.stdout.count('"children"') == 3000 if "--json" in command else f"{len(spans)} spans" in result.stdout


def test_a_cycle_of_parents_is_cut_at_its_earliest_span():
    spans = turn()
    spans[-1]["parentSpanId"] = spans[1]["spanId"]
    assert turns(spans=spans)[0]["time_ms"]["user"] == 600


@pytest.mark.parametrize("command", ["show", "stats", "check"])
def test_skewed_and_impossible_clocks_get_an_answer(command):
    root = span("interaction", 0, 100)
    odd = [
        span("tool", -500, -400, root),
        span("llm_request", 80, 20, root),
        span("hook", 10, None, root),
        raw("far", 10**12, 10**13, root),
        span("tool", 0, 50, root, startTimeUnixNano="0"),
        span("interaction", 5, 5),
        span("interaction", 9 * 10**14, 10**15),
    ]
    assert run(command, *["--all"] * (command == "show"), spans=[root, *odd]).exit_code == 0
    assert sum(turns(spans=[root, *odd])[0]["time_ms"].values()) == 100


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_long_read_shows_progress_on_a_terminal_only(tmp_path):
    recording(tmp_path, SPANS)
    code = "from turntrace_cli import main, reading; reading.PROGRESS_FROM_BYTES = 0; main.main()"
    command = [sys.executable, "-c", code, "stats", tmp_path]
    ours, theirs = os.openpty()
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    assert b"100%" in os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert subprocess.run(command, capture_output=True).stderr == b""

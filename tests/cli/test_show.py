import io
import json
import os
import re
import socket
import time

import pytest
from turntrace_analysis import load
from turntrace_analysis.reading import files, tail
from turntrace_cli.views import print_turns
from wcwidth import wcswidth

from tests.cli.made import as_json, document, link_to, nanos, raw, recording, run, shape, span, turn, turns, used


def text(*arguments, **options):
    return run("show", *arguments, **options).stdout


def shown(*arguments, **options):
    return as_json("show", *arguments, **options)["turns"]


def test_a_turn_as_it_is_printed():
    first, _, *rest = text(spans=turn()).splitlines()
    assert first == "600 ms of 1.0 s went to waiting for approval of bash."
    assert "\n".join(rest[1:]) == EXPECTED


EXPECTED = """
interaction                                1.0 s ──────────────────────────────■
├─ llm_request m  1,000 in, 50 out        100 ms ■■■
└─ tool bash                              860 ms    ───────────────────────────
   ├─ tool.blocked_on_user  proceed_once  600 ms    ■■■■■■■■■■■■■■■■■■■
   ├─ hook PreToolUse                      50 ms                       ■
   └─ tool.execution                      200 ms                        ■■■■■■
                                                ■ its own time  ─ open meanwhile

  model   100 ms   10%  ■■■■■■
  user    600 ms   60%  ■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■
  hook     50 ms    5%  ■■■
  tool    200 ms   20%  ■■■■■■■■■■■
  other    50 ms    5%  ■■■

1 model call · tokens: 1,000 in, 50 out · $0.25

To save 50 ms (5% of the time): The agent waits for the hook PreToolUse. Make it
quicker, run it less often, or run it in the background. This assumes that it
then takes no time."""


def test_colour_changes_no_text_and_obeys_the_environment():
    spans = turn()
    coloured = text("--color", spans=spans)
    assert "\x1b[33m" in coloured
    assert re.sub(r"\x1b\[\d+m| +$", "", coloured, flags=re.M) == text(spans=spans)
    assert text(spans=spans, env={"FORCE_COLOR": "1"}) == coloured
    assert "\x1b" not in text(spans=spans, env={"FORCE_COLOR": "1", "NO_COLOR": "1"})


@pytest.mark.parametrize("command", ["show", "stats", "check"])
def test_names_stay_text(command):
    name = "a\x1b[2Jb\nc\u202e[bold]"
    root = span("interaction", 0, 100, name=name, keys={"session.id": name})
    tool = span("tool", 0, 90, root, name, status={"code": 2, "message": name})
    output = run(command, spans=[root, tool, span(name, 95, 99, tool)]).stdout
    assert "a\\x1b[2Jb\\nc\\u202e[bold]" in output
    assert all(line.isprintable() for line in output.split("\n"))


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_long_and_wide_names_fit_and_an_outcome_is_never_cut(columns):
    root = span("interaction", 0, 100)
    spans = [root, span("tool", 0, 100, root, "工具" * 200, status={"code": 2, "message": "x" * 500})]
    printed = text(spans=spans, env={"COLUMNS": str(columns)}).splitlines()
    assert max(map(wcswidth, printed)) == columns
    assert any(re.search("… *failed", line) for line in printed)


def test_a_stream_that_takes_only_ascii_gets_a_tree_in_ascii(tmp_path):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_turns(load(recording(tmp_path, turn())), stream)
    assert b"`- tool bash" in stream.buffer.getvalue()


def many_tools(count):
    root = span("interaction", 0, count * 10 + 9000)
    tools = [span("tool", at * 10, at * 10 + 9, root, f"t{at % 40}") for at in range(count)]
    tools[count // 2]["status"] = {"code": 2, "message": "disk full"}
    return [root, *tools, span("tool", count * 10, count * 10 + 9000, root, "build")]


def test_a_turn_of_under_100_spans_is_not_folded():
    assert len(re.findall("─ tool ", text(spans=many_tools(97)))) == 98


def test_a_turn_of_5000_spans_folds_and_keeps_the_slow_and_the_failed():
    spans = many_tools(4998)
    printed = text(spans=spans)
    assert len(printed.splitlines()) < 40
    assert all(part in printed for part in ("5000 spans", "tool build ", "disk full"))
    rows = re.findall(r"─ tool [^×\n]*(?:×(\d+))?", printed)  # noqa: RUF001
    assert sum(int(count or 1) for count in rows) == 4999
    assert text("--no-fold", spans=spans).count("─ tool ") == 4999


def with_background(at=0):
    spans = turn(at)
    keys = {"turntrace.subagent.invocation_kind": "background", "session.id": "s1"}
    agent = span("subagent", at + 800, at + 9000, name="indexer", keys=keys, links=link_to(spans[-2]))
    request = span("llm_request", at + 900, at + 8000, agent, "m", used(70, 7, **{"turntrace.cost_usd": 0.5}))
    return [*spans, request, agent]


def test_a_linked_subagent_is_shown_at_its_tool_and_as_a_turn_of_its_own():
    spans = with_background()
    main, linked = shown(spans=spans)
    assert linked["invoker"] == {"trace_id": main["trace_id"], "span_id": main["children"][1]["span_id"]}
    assert main["children"][1]["launched"] == [{"trace_id": linked["trace_id"], "span_id": linked["span_id"]}]
    assert (main["usage"]["input_tokens"], linked["usage"]["input_tokens"]) == (1000, 70)
    printed = text(spans=spans)
    assert re.search(r"   └┄ subagent indexer.* 8.2 s.*\n.*70 in, 7 out · \$0.50", printed)
    assert "with 1 linked subagent: 1,070 in, 57 out · $0.75" in printed
    assert "background subagent, launched by tool bash" in printed


def test_a_linked_subagent_is_found_by_its_attributes_where_links_were_dropped():
    spans = turn()
    keys = {"acme.invoker.trace_id": spans[-2]["traceId"], "acme.invoker.span_id": spans[-2]["spanId"]}
    assert len(shown(spans=[*spans, span("subagent", 800, 9000, keys=keys)])) == 2


def test_choosing_turns():
    spans = turn(10_000, "b", wait=50) + with_background() + turn(20_000, "b", wait=900) + turn(30_000, "c", wait=1)

    def durations(*arguments):
        return [each["duration_ms"] for each in shown(*arguments, spans=spans)]

    assert durations() == [401]
    assert durations("--all") == [1000, 8200, 450, 1300, 401]
    assert durations("--session", "b") == [450, 1300]
    assert durations("--trace", spans[6]["traceId"].upper()) == [1000, 8200]
    assert durations("--slowest", 2) == [1000, 8200, 1300]
    assert durations("--slowest", 1, "--session", "c") == [401]
    assert text("--slowest", 2, spans=spans).startswith("900 ms of 1.3 s")
    assert "No turn has session z" in run("show", "--session", "z", spans=spans).stderr


def continuation(of, start, end, parent=None, **keys):
    type = of["attributes"][0]["value"]["stringValue"]
    return span(type, start, end, parent or of, keys={"turntrace.resumes": of["spanId"], **keys})


SWEPT = {"turntrace.outcome": "aborted", "turntrace.span.ttl_expired": True}
PAUSED = {"turntrace.outcome": "paused"}


def test_a_swept_span_and_its_continuations_are_one():
    root = span("interaction", 0, 1000)
    first = span("llm_request", 0, 100, root, "m", SWEPT | used(10, 1))
    second = continuation(first, 100, 200, **SWEPT)
    spans = [root, first, second, continuation(second, 200, 900, **used(0, 5)), raw("POST", 300, 400, second)]
    [found] = turns(spans=spans[::-1])
    assert shape(found) == ("interaction", ("llm_request", "span"))
    assert (found["children"][0]["outcome"], found["time_ms"]["model"]) == ("completed", 900)
    assert (found["usage"]["output_tokens"], found["usage"]["model_calls"]) == (6, 1)
    assert as_json("check", spans=spans)["notes"] == []


def paused_and_resumed(at, until):
    root = span("interaction", at, at + 100, keys=PAUSED)
    tool = span("tool", at, at + 100, root, "bash", PAUSED)
    wait = span("tool.blocked_on_user", at, at + 100, tool, keys=PAUSED)
    root_again = continuation(root, at + 100, until)
    tool_again = continuation(tool, at + 100, until, root_again)
    rest = [continuation(wait, at + 100, until - 50, tool_again), span("tool.execution", until - 50, until, tool_again)]
    return [wait, tool, root], [*rest, tool_again, root_again]


def test_a_paused_turn_is_paused_until_it_is_resumed_and_then_one_turn():
    before, after = paused_and_resumed(0, 5000)
    assert turns(spans=before)[0]["outcome"] == "paused"
    [found] = turns(spans=before + after)
    assert shape(found) == ("interaction", ("tool", "tool.blocked_on_user", "tool.execution"))
    assert (found["outcome"], found["time_ms"]["user"]) == ("completed", 4950)


def note(folder, spans, noted, pid, host):
    head = {"pid": pid, "host": host, "notedUnixNano": str(noted)}
    (folder / "20250615T150640Z-1-abcd.open").write_text(json.dumps(head | document(spans)))


@pytest.mark.parametrize(
    ("seconds_ago", "is_here", "outcome"),
    [(0, True, "running"), (10**6, True, "lost"), (1, False, "running"), (60, False, "lost")],
    ids=["alive", "its pid was reused", "fresh from another host", "stale from another host"],
)
def test_open_spans_are_running_or_lost(seconds_ago, is_here, outcome, tmp_path):
    root = span("interaction", 0, None)
    request = span("llm_request", 0, 100, root)
    still_open = {key: value for key, value in request.items() if key != "endTimeUnixNano"}
    noted = time.time_ns() - seconds_ago * 10**9
    recording(tmp_path, [request])
    note(tmp_path, [root, still_open], noted, os.getpid(), socket.gethostname() if is_here else "elsewhere")
    [found] = shown(tmp_path)
    assert (found["outcome"], found["children"][0]["outcome"]) == (outcome, "completed")
    if outcome == "lost":
        assert found["duration_ms"] == pytest.approx((noted - nanos(0)) / 1e6, abs=0.01)


def test_an_inferred_turn_is_over_once_its_request_has_failed(tmp_path):
    request = raw("GET /ask", 0, 150, status={"code": 2})
    root = span("interaction", 10, None, request, keys={"turntrace.inferred": True})
    recording(tmp_path, [span("llm_request", 10, 110, root), request])
    note(tmp_path, [root], time.time_ns(), os.getpid(), socket.gethostname())

    [found] = shown(tmp_path)

    assert (found["outcome"], found["duration_ms"]) == ("completed", 100)
    assert found["summary"].endswith("After its last answer, GET /ask failed, perhaps in a tool.")


@pytest.fixture
def bytes_read(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(tail, "FIRST_BYTES", 10_000)
    sizes = []
    read = files.Block.read
    monkeypatch.setattr(files.Block, "read", lambda block: sizes.append(block.size) or read(block))
    return sizes


def history(count):
    return [each for number in range(count) for each in turn(number * 5000)]


def test_the_last_turn_is_found_without_reading_what_came_before(tmp_path, bytes_read):
    spans = history(300)
    paths = [recording(tmp_path, spans[:900], each=5), recording(tmp_path, spans[900:], rotation=2, each=5)]
    assert [each["span_id"] for each in shown(tmp_path)] == [spans[-1]["spanId"]]
    assert sum(bytes_read) < sum(path.stat().st_size for path in paths) / 10


def test_the_last_turn_is_whole_when_it_is_spread_over_rotations_and_processes(tmp_path, bytes_read):
    root = span("interaction", 10**6, 2 * 10**6)
    tools = [span("tool", 10**6 + at * 3000, 10**6 + at * 3000 + 10, root) for at in range(300)]
    recording(tmp_path, history(100) + tools[:100:2], each=5)
    recording(tmp_path, [*tools[100::2], root], rotation=2, each=5)
    recording(tmp_path, tools[1::2], pid=2, each=5)
    assert len(shown(tmp_path)[0]["children"]) == 300


def test_the_last_turn_is_not_mistaken_for_one_that_was_resumed_later(tmp_path, bytes_read):
    before, after = paused_and_resumed(-1000, 10**7)
    spans = history(100)
    recording(tmp_path, before + spans + after, each=5)
    assert shown(tmp_path)[0]["span_id"] == spans[-1]["spanId"]


@pytest.mark.parametrize("trouble", ["reversed lines", "file times from before the spans"])
def test_the_last_turn_is_found_in_recordings_that_were_tampered_with(trouble, tmp_path, bytes_read):
    spans = history(100)
    if trouble == "reversed lines":
        recording(tmp_path, spans[::-1], each=5)
    else:
        os.utime(recording(tmp_path, spans[:300], pid=1, each=5), (2000, 2000))
        os.utime(recording(tmp_path, spans[300:], pid=2, each=5), (1000, 1000))
    assert shown(tmp_path)[0]["span_id"] == spans[-1]["spanId"]


def test_of_what_listen_received_only_the_newest_files_are_read_but_those_in_full(tmp_path, bytes_read):
    spans = history(300)
    for number in range(30):
        path = recording(tmp_path, spans[number * 60 : number * 60 + 60][::-1], rotation=number, each=5)
        written = nanos(number * 50_000 + 47_000)
        os.utime(path, ns=(written, written))
        path.rename(path.with_name(f"listen-{path.name}"))
    assert shown(tmp_path)[0]["span_id"] == spans[-1]["spanId"]
    assert sum(bytes_read) < sum(path.stat().st_size for path in tmp_path.iterdir()) / 5


def test_an_error_that_scrubbing_left_without_words_is_given_with_its_type():
    root = span("interaction", 0, 10, keys={"error.type": "KeyError"}, status={"code": 2, "message": "'…'"})
    assert "KeyError: '…'" in run("show", spans=[root]).stdout

import json
import os
from datetime import UTC, datetime

import pytest
import turntrace_analysis
from turntrace_analysis import Filter, InputError, load
from turntrace_analysis.reading import files, tail, workers
from turntrace_cli.following import Follower

from tests.across.turns import FAILED, call, flat, saved, simple
from tests.cli.made import as_json, attributes, document, nanos, recording, run, span


def moment(milliseconds):
    return datetime.fromtimestamp(nanos(milliseconds) / 1e9, UTC).isoformat()


@pytest.fixture
def folder(tmp_path):
    handled = simple(20_000, 300, user="bob", keys={"session.id": "s2", "app.beta": True})
    handled += call(handled[-1], "grep", 20_100, 20_200, **FAILED)
    turns = [
        simple(0, 100, [("bash", 50)], user="ann", keys={"session.id": "s1"}),
        simple(10_000, 200, wait=5000, cost=0.5, user="ann", feature="chat"),
        handled,
        simple(30_000, 400, failed=True),
    ]
    return saved(tmp_path / "recording", turns)


def starts(turns):
    return [(int(turn["start_unix_nano"]) - nanos(0)) // 10**10 for turn in turns]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--where", "user=ann"], [0, 1]),
        (["--where", "user!=ann"], [2, 3]),
        (["--where", "user=ann", "--where", "feature!=chat"], [0]),
        (["--where", "tool=bash"], [0]),
        (["--where", "outcome=failed"], [3]),
        (["--where", "app.beta=true"], [2]),
        (["--where", "model=m", "--session", "s2"], [2]),
        (["--failed"], [2, 3]),
        (["--since", moment(10_000), "--until", moment(30_000)], [1, 2]),
    ],
)
def test_every_command_selects_the_same_turns(folder, tmp_path, options, expected):
    assert starts(as_json("list", folder, *options)["turns"]) == expected
    assert starts(as_json("show", folder, *options)["turns"]) == expected
    counts = [
        as_json("stats", folder, *options)["turns"],
        as_json("advise", folder, *options)["turns"],
        as_json("check", folder, *options)["traces"],
        as_json("diff", folder, folder, *options)["after"]["turns"],
    ]
    assert counts == [len(expected)] * 4
    assert f" {len(expected)} turn" in run("export", folder, "-o", tmp_path / "x.parquet", *options).output


def test_a_key_is_a_label_before_an_attribute_and_that_before_the_resources(tmp_path):
    batch = document(flat([simple(0, env="label", keys={"env": "x"}), simple(1, keys={"env": "root"}), simple(2)]))
    batch["resourceSpans"][0]["resource"] = {"attributes": attributes({"env": "resource"})}
    (path := tmp_path / "trace.json").write_text(json.dumps(batch))
    assert {group["key"] for group in as_json("stats", "--by", "env", path)["groups"]} == {"label", "root", "resource"}


@pytest.mark.parametrize("command", ["show", "list", "stats", "advise", "check"])
def test_a_key_that_no_turn_has_is_refused_with_those_there_are(folder, command):
    result = run(command, folder, "--where", "usr!=ann")
    assert result.exit_code == 2
    assert "Did you mean user?" in result.stderr
    assert "feature" in result.stderr


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--where", "user:ann"], "Did you mean user=ann?"),
        (["--where", "cost>=3"], "only comparisons"),
        (["--where", "outcome=faild"], "Did you mean failed?"),
        (["--where", "day=monday"], "Write it as in day="),
        (["--since", "2 days ago"], "Did you mean 2d?"),
        (["--since", "yesturday"], "Did you mean yesterday?"),
        (["--until", "2026/3/1"], "Did you mean 2026-03-01?"),
        (["--until", "2026-02-30"], "no such day"),
        (["--since", "1h", "--until", "2h"], "other way round"),
        (["--by", "Feature"], "Did you mean feature?"),
    ],
)
def test_bad_input_is_refused_with_what_was_probably_meant(folder, options, hint):
    result = run("stats", folder, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert hint in result.stderr


def test_a_value_that_no_turn_has_is_an_answer_with_a_hint(folder):
    result = run("list", folder, "--where", "user=anne")
    assert result.exit_code == 0
    assert result.stdout.startswith("No turn has user=anne. Did you mean ann?")


def test_a_hint_holds_no_control_character():
    output = run("list", "--where", "user=ann", spans=simple(user="ann\x1b[2J")).stdout
    assert "Did you mean ann\\x1b[2J?" in output


def test_waits_can_be_left_out_of_durations_and_rankings(folder):
    assert starts(as_json("list", folder, "--sort", "duration")["turns"]) == [1, 3, 2, 0]
    listed = as_json("list", folder, "--sort", "duration", "--without", "user")["turns"]
    assert [turn["duration_ms"] for turn in listed] == [400, 300, 200, 150]
    assert starts(as_json("show", folder, "--slowest", 1, "--without", "user")["turns"]) == [3]
    totals = as_json("stats", folder, "--without", "user")
    assert (totals["p95_ms"], totals["duration_ms"], totals["time_ms"]["user"]) == (400, 1050, 0)
    assert run("check", folder, "--max", "p95=1s", "--without", "user").exit_code == 0


def test_a_list_has_one_line_a_turn(folder):
    first, _, _, heading, *rows = run("list", folder, "--sort", "cost", env={"COLUMNS": "140"}).stdout.splitlines()
    assert first == "4 turns, of which 1 failed; the dearest cost $0.50."
    assert heading.split() == ["when", "took", "biggest", "cause", "cost", "labels", "trace"]
    assert " ".join(rows[0].split()[1:-1]) == "5.2 s waiting for the person $0.50 user=ann feature=chat"
    assert len(rows) == 4
    assert "failed: model m" in rows[3]
    assert starts(as_json("show", folder, "--trace", rows[0].split()[-1])["turns"]) == [1]


def test_a_lists_json_is_that_of_show_without_children(folder):
    shown = as_json("show", "--all", folder)["turns"]
    for turn in shown:
        del turn["children"]
    assert as_json("list", folder)["turns"] == shown
    assert as_json("list", folder, "-n", 2)["turns"] == shown[-2:]


@pytest.mark.parametrize(
    "command", [["list"], ["stats", "--by", "note"], ["advise"], ["check", "--max", "p50=1ms"], ["diff", "n=0", "n=1"]]
)
def test_long_and_odd_labels_stay_text_within_80_columns(tmp_path, command):
    odd = "\x1b[2J\n語" * 5000
    turns = [simple(n, tools=[(odd, 50 + 900 * n), ("b", 50)], note=odd + str(n), n=n) for n in range(2)]
    for number, turn in enumerate(turns):
        for each in turn:
            each["traceId"] = str(number + 1) * 32
    output = run(*command, env={"TURNTRACE_RECORD_DIR": str(saved(tmp_path, turns))}).stdout
    assert "\x1b" not in output
    assert 40 < max(len(line) + line.count("語") for line in output.splitlines()) <= 80


def test_python_selects_and_answers_as_the_commands_do(folder):
    assert starts(turn.to_dict() for turn in load(folder, where={"user": "ann"}, since=moment(1))) == [1]
    until = datetime.fromisoformat(moment(25_000))
    assert starts(turn.to_dict() for turn in load(folder, where=["user!=ann"], until=until)) == [2]
    assert turntrace_analysis.stats(load(folder), by="user").to_dict() == as_json("stats", folder, "--by", "user")
    assert turntrace_analysis.advise(load(folder)).to_dict() == as_json("advise", folder)
    compared = turntrace_analysis.diff(load(folder, where={"user": "ann"}), load(folder, where={"user": "bob"}))
    printed = as_json("diff", "user=ann", "user=bob", "--in", folder)
    assert [compared.to_dict()[key] for key in ("metrics", "causes")] == [printed["metrics"], printed["causes"]]
    with pytest.raises(InputError, match="Did you mean user"):
        list(load(folder, where={"usr": "ann"}))


def test_turns_and_answers_draw_themselves_with_names_as_text(tmp_path):
    [turn] = load(saved(tmp_path, [simple(tools=[("<img src=x>", 500), ("b", 500)])]))
    [other] = load(saved(tmp_path, [simple()]))
    answers = (
        turntrace_analysis.stats([turn]),
        turntrace_analysis.advise([turn]),
        turntrace_analysis.diff([turn], [other]),
    )
    for each in turn, *answers:
        html = each._repr_html_()
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html


@pytest.fixture
def long_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(tail, "FIRST_BYTES", 4000)

    def write(more=()):
        turns = [simple(n * 10_000, 100 + n, [("a", 50), ("b", 60)], failed=n % 7 == 0, odd=n % 2) for n in range(200)]
        spans = sorted([*flat(turns), *more], key=lambda each: int(each["endTimeUnixNano"]))
        path = recording(tmp_path, spans, each=4)
        os.utime(path, ns=(nanos(2_000_000),) * 2)
        return path

    return write


def test_since_reads_only_the_end_of_a_recording(long_recording, tmp_path):
    path = long_recording()
    path.write_text('{"resourceSpans": [{"scopeSpans": 7}]}\n' + path.read_text())
    os.utime(path, ns=(nanos(2_000_000),) * 2)
    assert "skipped" in run("stats", tmp_path).stderr
    for command in "list", "show":
        result = run(command, tmp_path, "--since", moment(1_970_000), "--json")
        assert (starts(json.loads(result.stdout)["turns"]), result.stderr) == ([197, 198, 199], "")


def test_since_does_not_take_the_late_part_of_an_old_turn_for_a_new_one(long_recording, tmp_path):
    old = span("interaction", 5, 10)
    long_recording([old, span("llm_request", 1_985_000, 1_985_100, old, "late")])
    assert [model["name"] for model in as_json("stats", tmp_path, "--since", moment(1_970_000))["models"]] == ["m"]


@pytest.mark.parametrize("command", [["list"], ["stats", "--by", "odd"], ["advise"], ["diff", "odd=0", "odd=1"]])
def test_several_processes_give_the_answer_of_one(long_recording, tmp_path, monkeypatch, command):
    long_recording()
    monkeypatch.setenv("TURNTRACE_RECORD_DIR", str(tmp_path))
    alone = as_json(*command)
    monkeypatch.setattr(workers, "worth_starting", lambda size: 2)
    assert as_json(*command) == alone


def test_following_refuses_a_key_that_no_recorded_turn_has(folder):
    with pytest.raises(InputError, match="Did you mean user"):
        Follower([str(folder)], everything=False, wanted=Filter.of("usr=ann")).poll()
    assert Follower([str(folder)], everything=False, wanted=Filter.of("user=nobody yet")).poll() == []


def test_an_empty_trace_id_does_not_select_every_turn(folder):
    assert run("check", folder, "--trace", "").exit_code == 2


def test_show_leaves_waits_out_as_list_does():
    spans = simple(model=300, tools=[("read", 100)], wait=5000)
    text = " ".join(run("show", "--without", "user", spans=spans).stdout.split())
    assert text.startswith("300 ms of 400 ms went to waiting for the model (m). That leaves out 5.0 s of waiting")
    assert "model 300 ms 75%" in text
    [shown], [listed] = (as_json(name, "--without", "user", spans=spans)["turns"] for name in ("show", "list"))
    del shown["children"]
    assert (shown, shown["duration_ms"], sum(shown["time_ms"].values())) == (listed, 400, 400)

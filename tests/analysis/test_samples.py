"""Files that other programs wrote. They are not ours to ship: SAMPLE_TRACES names a folder that has them."""

import os
from pathlib import Path

import pytest

from tests.cli.made import as_json, run, turns

FOLDER = Path(os.environ.get("SAMPLE_TRACES", ""))
pytestmark = pytest.mark.skipif(
    not FOLDER.name, reason="SAMPLE_TRACES does not name a folder of other programs' traces"
)

# For each turn: its type; total, model, user, hook, tool and other in ms; tokens in and out.
QWEN = {
    "01-shell-hooks.otlp.jsonl": [("interaction", 2635, 1452, 0, 386, 538, 259, 2200, 80)],
    "01-shell-hooks.outfile.log": [("interaction", 3055, 1748, 0, 398, 524, 385, 2200, 80)],
    "02-three-subagents.otlp.jsonl": [("interaction", 6708, 3905, 0, 4, 1361, 1438, 6220, 292)],
    "03-background-fork.otlp.jsonl": [
        ("interaction", 2134, 1684, 0, 4, 314, 133, 6200, 80),
        ("subagent", 3728, 2029, 0, 2, 1528, 169, 1030, 103),
        ("subagent", 2551, 1553, 0, 1, 835, 162, 830, 83),
        ("interaction", 249, 224, 0, 0, 0, 26, 3400, 15),
        ("interaction", 182, 172, 0, 0, 0, 10, 3600, 10),
    ],
    "04-failures.otlp.jsonl": [("interaction", 4941, 3352, 0, 533, 685, 371, 9100, 91)],
    "05-approval-stream-json.otlp.jsonl": [("interaction", 4404, 1456, 2303, 2, 430, 213, 3300, 63)],
    "06-log-bridge.otlp.jsonl": [("interaction", 3617, 2649, 0, 5, 626, 337, 3530, 101)],
}


@pytest.mark.parametrize("name", QWEN)
def test_qwen_codes_times_and_tokens(name):
    for turn, (type, *times, given, output) in zip(turns(FOLDER / f"qwen-{name}"), QWEN[name], strict=True):
        assert (turn["type"], turn["usage"]["input_tokens"], turn["usage"]["output_tokens"]) == (type, given, output)
        assert [turn["duration_ms"], *turn["time_ms"].values()] == pytest.approx(times, abs=3)


@pytest.mark.parametrize(
    ("name", "tokens"), [("adk-tempo-export.json", (4648, 129)), ("openinference-langchain-rag.json", (629, 19))]
)
def test_each_model_call_is_counted_once(name, tokens):
    for usage in as_json("stats", FOLDER / name)["usage"], as_json("show", FOLDER / name)["turns"][0]["usage"]:
        assert (usage["input_tokens"], usage["output_tokens"]) == tokens


@pytest.mark.parametrize(("name", "spans"), [("otlp-proto-example.json", 1), ("jaeger-ui-multi.jsonl", 4)])
def test_a_trace_without_an_agent_is_read_and_has_no_turn(name, spans):
    assert turns(FOLDER / name) == []
    assert as_json("check", FOLDER / name) == {"traces": 1, "spans": spans, "faults": [], "notes": []}


def test_a_file_of_logs_is_said_to_have_no_spans():
    result = run("show", FOLDER / "qwen-01-shell-hooks.otlp-logs.jsonl")
    assert result.exit_code == 2
    assert "no spans, only logs" in result.stderr


# For each turn: model calls, tokens in and out, tools, subagents, and the category that took most.
PUBLISHED = {
    "adk-tempo-export.json": (2, 4648, 129, 1, 1, "model"),
    "public/kagent-adk.jaeger.json": (1, 2203, 139, 0, 0, "model"),
    "public/langchain-traceloop.console.log": (8, 3243, 148, 5, 1, "model"),
    "public/vercel.langfuse.json": (1, 62, 85, 1, 0, "model"),
    "public/langchain-openinference.otlp.json": (3, None, None, 2, 0, "model"),
    "public/openai-agents-traceloop.otlp.json": (8, 1870, 253, 5, 2, "model"),
    "public/claude-agent-sdk.otlp.json": (None, 132, 850, 6, 3, "other"),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_frameworks_published_trace_gives_its_truth(name):
    [turn], totals = turns(FOLDER / name), as_json("stats", FOLDER / name)
    usage = [turn["usage"][key] for key in ("model_calls", "input_tokens", "output_tokens")]
    counts = [sum(row["count"] for row in totals[table]) for table in ("tools", "subagents")]
    assert (*usage, *counts, max(turn["time_ms"], key=turn["time_ms"].get)) == PUBLISHED[name]
    assert totals["usage"] == turn["usage"]
    assert ("model" in turn["unreported"]) == (usage[0] is None)


def test_spans_that_lost_their_parents_count_each_call_once():
    usage = as_json("stats", FOLDER / "public/vercel-v6.js-spans.json")["usage"]
    assert (usage["model_calls"], usage["input_tokens"], usage["output_tokens"]) == (5, 152, 297)


def test_none_of_them_has_a_fault():
    assert as_json("check", FOLDER)["faults"] == []

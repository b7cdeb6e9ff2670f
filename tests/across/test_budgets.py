import json

import pytest

from tests.across.turns import flat, simple
from tests.cli.made import lines, raw, run, span

TURNS = [simple(n * 10_000, 100 * n, [("a", 1)] * n, cost=n / 100, failed=n == 3, test=f"t{n}") for n in range(1, 11)]


def faults(spans, *limits):
    result = run("check", "--json", *(f"--max={limit}" for limit in limits), spans=spans)
    found = json.loads(result.stdout)["faults"]
    assert result.exit_code == bool(found)
    assert all(fault["kind"] == "over_budget" for fault in found)
    return found


@pytest.mark.parametrize(
    ("enough", "too_little", "culprits"),
    [
        ("p50=505ms", "p50=0.5s", [10, 9, 8, 7, 6, 5]),
        ("p95=1m", "p95=1s", [10]),
        ("cost_usd=$0.10", "cost_usd=0.08", [10, 9]),
        ("tool_calls=10", "tool_calls=9", [10]),
        ("model_calls=1", "model_calls=0", range(1, 11)),
        ("input_tokens=1_000", "input_tokens=999", range(1, 11)),
        ("error_rate=10%", "error_rate=0.09", [3]),
    ],
)
def test_a_budget_names_the_turns_that_broke_it(enough, too_little, culprits):
    assert faults(flat(TURNS), enough) == []
    [fault] = faults(flat(TURNS), too_little)
    assert [turn["test"] for turn in fault["turns"]] == [f"t{n}" for n in culprits]
    assert fault["trace_id"] in run("check", "--max", too_little, spans=flat(TURNS)).stdout


@pytest.mark.parametrize(
    ("spans", "limit"),
    [
        (simple() + simple(cost=None), "cost_usd=5"),
        (simple(cost=None), "input_tokens=5000"),
        ([raw("invoke_agent a", 0, 9, keys={"gen_ai.operation.name": "invoke_agent"})], "model_calls=5"),
        ([raw("GET", 0, 9)], "p95=1h"),
        ([*simple(), span("interaction", 0, None)], "p95=1h"),
    ],
)
def test_a_budget_that_cannot_be_judged_does_not_pass(spans, limit):
    [fault] = faults(spans, limit)
    assert "cannot be judged" in fault["message"]


def test_a_selection_without_turns_does_not_pass():
    assert run("check", "--max", "p50=1h", "--where", "test=gone", spans=flat(TURNS)).exit_code == 1


def test_a_lost_turn_does_not_spoil_a_percentile_that_it_cannot_decide():
    assert faults([*flat(TURNS), span("interaction", 0, None)], "p50=1s") == []


@pytest.mark.parametrize(
    ("limit", "hint"),
    [
        ("p59=3s", "Did you mean p95?"),
        ("cost=1", "Did you mean cost_usd?"),
        ("p95=3", "Did you mean 3s?"),
        ("p95=800millis", "Did you mean 800ms?"),
        ("input_tokens=20k", "Did you mean input_tokens=20000?"),
        ("error_rate=5", "Did you mean 5%?"),
        ("cost_usd=inf", "cannot be used"),
        ("cost_usd=-1", "cannot be used"),
        ("p95", "as in p95=800ms"),
    ],
)
def test_a_bad_budget_is_refused_with_what_was_probably_meant(limit, hint):
    result = run("check", "--max", limit, spans=simple())
    assert result.exit_code == 2
    assert hint in result.stderr


def test_no_gate_passes_if_a_part_of_the_input_was_skipped(tmp_path):
    whole, cut = tmp_path / "whole.jsonl", tmp_path / "cut.jsonl"
    whole.write_text(lines(simple()))
    cut.write_text(lines(simple()) + lines(simple(1000, model=9000))[:200])
    for path, exit_code in (whole, 0), (cut, 1):
        for gate in ["check", "--max", "p95=1s"], ["diff", "--fail-over", "duration_ms=10%", whole]:
            result = run(*gate, path)
            assert (result.exit_code, "is damaged" in result.stdout) == (exit_code, bool(exit_code))

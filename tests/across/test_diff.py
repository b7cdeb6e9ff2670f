import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turntrace_analysis.comparison import intervals

from benchmarks.false_alarms import share_called
from tests.across.turns import call, flat, labelled, priced, saved, simple
from tests.cli.made import as_json, link_to, raw, run, span


def sides(before, after):
    """The spans of two releases. Each turn is given as the arguments of `simple`."""
    releases = enumerate((before, after))
    return flat(simple(n * 10_000, v=v, **turn) for v, turns in releases for n, turn in enumerate(turns))


def compare(spans, *options):
    return as_json("diff", "v=0", "v=1", *options, "--in=-", input=text_of(spans))


def gate(spans, *options):
    return run("diff", "v=0", "v=1", *options, "--in", spans=spans)


def text_of(spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def noisy(seed, turns, **more):
    chance = random.Random(seed)
    return [{"model": round(chance.lognormvariate(6, 0.3)), **more} for _ in range(turns)]


def test_it_names_what_became_slower_and_what_is_called_more_often():
    before = noisy(1, 40, tools=[("search", 100), ("read", 150)])
    found = compare(sides(before, noisy(2, 40, tools=[("search", 500), ("read", 150), ("read", 150)])))
    verdicts = {name: metric["verdict"] for name, metric in found["metrics"].items() if metric["verdict"] != "unclear"}
    assert verdicts == {"duration_ms": "worse", "tool_calls": "worse"}
    assert [(each["type"], each["name"], each["change_ms"], each["reason"]) for each in found["causes"][:2]] == [
        ("tool.execution", "search", 400, "slower"),
        ("tool.execution", "read", 150, "called more often"),
    ]
    assert "slower, above all from tool search (+400 ms, slower)" in found["summary"]


def test_a_tool_that_is_merely_hidden_behind_another_is_not_called_quicker():
    def racing(v, slow):
        root = span("interaction", 0, max(slow, 500), keys=labelled(v=v))
        return [root, *call(root, "steady", 0, 500), *call(root, "grown", 0, slow)]

    causes = compare(racing(0, 100) + racing(1, 900))["causes"]
    assert {each["name"]: each["reason"] for each in causes}["steady"] == "overlaps more"


TURNS = st.lists(
    st.fixed_dictionaries(
        {
            "model": st.integers(1, 900),
            "wait": st.integers(0, 900),
            "tools": st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 900)), max_size=3),
            "test": st.sampled_from("xy"),
        }
    ),
    max_size=6,
).map(lambda turns: [{"test": "x"}, *turns])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(TURNS, TURNS, st.sampled_from([[], ["--pair-by", "none"], ["--without", "user"]]), st.randoms())
def test_the_causes_add_up_and_the_order_of_the_input_does_not_matter(before, after, options, chance):
    spans = sides(before, after)
    found = compare(spans, *options)
    duration = found["metrics"]["duration_ms"]
    change = sum(cause["change_ms"] for cause in found["causes"])
    assert change == pytest.approx(duration["after"] - duration["before"], abs=1e-4)
    assert compare(chance.sample(spans, len(spans)), *options) == found


@pytest.mark.parametrize(("degrees", "expected"), [(3, 3.182), (6, 2.447), (10, 2.228), (30, 2.042), (1000, 1.962)])
def test_the_quantiles_are_those_of_the_tables(degrees, expected):
    assert intervals.t_quantile(degrees) == pytest.approx(expected, abs=0.001)


def test_the_interval_of_two_rates_is_that_of_newcombes_paper():
    assert intervals.of_rates(48 / 80, 80, 56 / 70, 70) == pytest.approx((0.0524, 0.3339), abs=0.0001)


@pytest.mark.parametrize("sizes", [(5, 5), (20, 20), (60, 5)])
def test_two_skewed_samples_of_one_agent_seldom_differ(sizes):
    assert share_called(1000, sizes, spread=1, slowdown=1) < 0.06


def test_a_real_change_in_a_skewed_sample_is_found():
    assert share_called(200, (200, 200), spread=0.5, slowdown=1.2) > 0.85


def test_turns_are_paired_by_test_and_the_rest_are_counted():
    before = [{"model": 100 * 2**n, "test": n} for n in range(7)]
    after = [{"model": 100 * 2**n + 50 + n, "test": n} for n in range(6)] + [{"model": 9000, "test": "new"}, {}]
    found = compare(sides(before, after))
    assert (found["paired_by"], found["before"]["unpaired"], found["after"]["unpaired"]) == ("test", 1, 2)
    duration = found["metrics"]["duration_ms"]
    assert (duration["after"] - duration["before"], duration["verdict"]) == (52.5, "worse")
    assert compare(sides(before, after), "--pair-by", "none")["metrics"]["duration_ms"]["verdict"] == "unclear"


def test_with_pairing_a_change_in_the_mix_is_no_change():
    quick, slow = {"model": 100, "kind": "quick"}, {"model": 900, "kind": "slow"}
    found = compare(sides([quick] * 20 + [slow] * 3, [quick] * 3 + [slow] * 20), "--pair-by", "kind")
    assert (found["metrics"]["duration_ms"]["verdict"], found["causes"]) == ("unclear", [])


def test_two_single_turns_are_named_by_the_beginnings_of_their_ids(tmp_path):
    turns = [simple(0, tools=[("bash", 100)], test="a"), simple(900, tools=[("bash", 400)], test="b")]
    for each, trace_id in zip(turns, ("abcd1" + "0" * 27, "abcd2" + "0" * 27), strict=True):
        for part in each:
            part["traceId"] = trace_id
    folder = saved(tmp_path, turns)
    output = run("diff", "abcd1", "ABCD2", "--in", folder).stdout
    assert output.startswith("The second turn was 300 ms (150%) slower, above all from tool bash")
    assert as_json("diff", "abcd1", "abcd2", "--in", folder)["metrics"]["duration_ms"]["interval"] is None
    assert "Several traces" in run("diff", "abcd", "abcd2", "--in", folder).stderr


@pytest.mark.parametrize(
    ("before", "after", "limit", "code"),
    [
        (noisy(1, 60), noisy(2, 60, wait=200), "duration_ms=10%", 1),
        (noisy(1, 60), noisy(2, 60, wait=200), "duration_ms=90%", 0),
        (noisy(1, 60, wait=200), noisy(2, 60), "duration_ms=10%", 0),
        (noisy(1, 5), [*noisy(2, 4), {"model": 2000}], "duration_ms=10%", 0),
        ([{"model": 100}], [{"model": 111}], "duration_ms=10%", 1),
        ([{"model": 100}], [{"model": 110}], "duration_ms=10%", 0),
        ([{}] * 30, [{"failed": True}] * 10 + [{}] * 20, "error_rate=10%", 1),
        ([{}] * 9, [{}] * 8 + [{"cost": None}], "cost_usd=10%", 1),
        ([{}] * 9, [{}] * 8 + [{"cost": None}], "duration_ms=10%", 0),
    ],
)
def test_a_gate_fails_on_a_clear_change_or_on_what_it_cannot_judge(before, after, limit, code):
    result = gate(sides(before, after), "--fail-over", limit)
    assert (result.exit_code, "Failed:" in result.stdout) == (code, bool(code))


def test_what_is_unknown_is_not_zero():
    cost = compare(sides([{}] * 5, [{"cost": None}] * 5))["metrics"]["cost_usd"]
    assert (cost["before"], cost["after"], cost["verdict"]) == (0.01, None, "unclear")


def test_a_turn_that_died_early_is_an_error_and_no_gain_in_speed():
    lost = [span("interaction", n, None, keys=labelled(v=1)) for n in range(10)]
    metrics = compare(sides([{}] * 10, []) + lost)["metrics"]
    assert (metrics["duration_ms"]["verdict"], metrics["error_rate"]["verdict"]) == ("unclear", "worse")


def test_work_that_moved_to_a_background_subagent_still_costs():
    spans = sides([{"cost": 0.5}], [{"cost": 0.1}])
    first = span("subagent", 50, 900, links=link_to(spans[-1]))
    second = span("subagent", 60, 900, links=link_to(first))
    spans += [first, second, *(span("llm_request", 70, 900, agent, "m", priced(0.3)) for agent in (first, second))]
    metrics = compare(spans)["metrics"]
    assert (metrics["cost_usd"]["after"], metrics["duration_ms"]["after"]) == (0.7, 100)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["v=0", "v=2"], "No turn has v=2"),
        (["v=0", "w=1"], "No turn has the key 'w'"),
        (["v=0", "0123abcd"], "No turn has trace 0123abcd"),
        (["v=0", "empty"], "Nothing is recorded"),
        (["v=0", "emty"], "Did you mean empty?"),
        (["v=0", "plain"], "no turn"),
        (["v=0", "v=1", "--since", "1h"], "Nothing to compare"),
        (["v=0", "v=1", "--pair-by", "v"], "no value of v is on both sides"),
        (["v=0", "v=1", "--fail-over", "cost=10%"], "Did you mean cost_usd?"),
        (["v=0", "v=1", "--fail-over", "cost_usd=10"], "Did you mean cost_usd=10%?"),
        (["v=0", "v=1", "--fail-over", "cost_usd=nan%"], "must be a percentage"),
    ],
)
def test_an_empty_side_or_a_bad_limit_is_never_a_pass(tmp_path, monkeypatch, arguments, hint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    saved(tmp_path / "plain", [[raw("GET", 0, 1)]])
    result = run("diff", *arguments, "--in", saved(tmp_path / "both", [sides([{}], [{}])]))
    assert result.exit_code == 2
    assert hint in result.stderr


def test_names_stay_text_in_markdown():
    markdown_it = pytest.importorskip("markdown_it")
    name = "a|b\\|``<img src=x> [c](//d) @e **f**\n# g"
    output = gate(sides([{}], [{"tools": [(name, 500)]}]), "--format", "markdown").stdout
    html = markdown_it.MarkdownIt("commonmark").enable("table").render(output).replace("\u200b", "")
    code = r"<code>tool a|b\|``&lt;img src=x&gt; [c](//d) @e **f**\n# g</code>"
    assert html.count(code) == 2
    assert f"<td>{code}</td>" in html


def test_a_file_gets_the_format_of_its_extension_and_the_gate_still_holds(tmp_path):
    result = gate(sides([{}], [{"wait": 900}]), "-o", tmp_path / "comment.md", "--fail-over", "duration_ms=5%")
    assert result.exit_code == 1
    assert "| duration_ms | 100 ms | 1.00 s | +900% |" in (tmp_path / "comment.md").read_text("utf-8")

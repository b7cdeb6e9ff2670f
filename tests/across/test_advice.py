import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turntrace_analysis import load
from turntrace_analysis.advice.replay import Replay

from tests.across.turns import FAILED, call, flat, priced, saved, simple
from tests.cli.made import as_json, link_to, raw, run, span, turn, used

PRICES = {"input_mtok": 1, "output_mtok": 1, "cache_read_mtok": 0.1}


def findings(spans, *options):
    return as_json("advise", *options, spans=spans)["findings"]


def savings(spans, *options):
    return {each["kind"]: each["saves_ms"] for each in findings(spans, *options)}


def asked(duration):
    """A turn that begins with an answer of 100 ms."""
    root = span("interaction", 0, duration)
    return root, [root, span("llm_request", 0, 100, root, "m", priced())]


def test_a_sound_agent_gets_no_finding():
    root, spans = asked(1000)
    spans += call(root, "a", 100, 500) + call(root, "b", 101, 600) + [span("hook", 600, 610, root, "Stop")]
    assert findings([*spans, span("llm_request", 610, 1000, root, "m", priced())]) == []
    assert run("advise", spans=spans).stdout.startswith("Nothing found in 1 turn")


def test_a_finding_sums_over_turns_and_points_to_the_turn_that_gains_most():
    turns = [simple(0, tools=[("a", 100), ("b", 50)]), simple(900, tools=[("a", 100), ("b", 300)]), simple(2000)]
    [found] = findings(flat(turns))
    assert (found["kind"], found["name"], found["saves_ms"], found["turns"]) == ("serial_tools", "a, b", 150, 2)
    assert found["example"] == turns[1][0]["traceId"]


@pytest.mark.parametrize(("other_branch", "expected"), [(300, 600), (800, 200), (1000, None)])
def test_a_saving_stops_where_another_branch_becomes_the_slowest(other_branch, expected):
    root = span("interaction", 0, 1100)
    agent = span("subagent", 0, 1000, root, "a")
    spans = [root, agent, span("hook", 0, 600, agent, "lint"), span("llm_request", 600, 1000, agent, "m")]
    spans += [span("subagent", 0, other_branch, root, "b"), span("llm_request", 1000, 1100, root, "m")]
    assert savings(spans).get("slow_hook") == expected


def test_retries_save_the_failed_attempts_and_the_waits_after_them():
    root = span("interaction", 0, 3000)
    inside = {"turntrace.llm_request.retry_seconds": 0.7}
    step = raw("step", 0, 50, root)
    spans = [root, step, span("llm_request", 0, 50, step, "m", **FAILED), span("llm_request", 550, 1000, root, "m")]
    spans += [span("llm_request", 1000, 2000, root, "m", inside), tool := span("tool", 2000, 3000, root, "fetch")]
    spans += [span("tool.execution", 2000, 2100, tool, **FAILED), span("tool.execution", 2400, 3000, tool)]
    assert [(each["name"], each["saves_ms"]) for each in findings(spans)] == [("m", 1250), ("fetch", 400)]


def test_a_tool_that_began_while_the_answer_was_streaming_moves_with_it():
    root = span("interaction", 0, 2000)
    request = span("llm_request", 0, 1000, root, "m", {"turntrace.llm_request.retry_seconds": 0.6})
    assert savings([root, request, *call(root, "a", 900, 2000)]) == {"retries": 600}


def test_a_call_that_failed_for_good_was_no_retry():
    root = span("interaction", 0, 100)
    assert findings([root, span("llm_request", 0, 100, root, "m", **FAILED)]) == []


def test_tools_that_were_opened_together_but_ran_in_turn_are_serial():
    root, spans = asked(900)
    first, second = span("tool", 100, 900, root, "a"), span("tool", 100, 900, root, "b")
    spans += [first, span("hook", 100, 200, first, "lint"), span("tool.execution", 200, 600, first)]
    spans += [second, span("tool.execution", 600, 900, second)]
    assert savings(spans) == {"serial_tools": 300, "slow_hook": 100}


def test_tools_inside_a_frameworks_own_spans_can_run_together():
    root, spans = asked(700)
    first, second = raw("node", 100, 400, root), raw("node", 400, 700, root)
    assert savings([*spans, first, second, *call(first, "a", 100, 400), *call(second, "b", 400, 700)]) == {
        "serial_tools": 300
    }


def test_a_person_still_approves_one_tool_at_a_time():
    root, spans = asked(1300)
    for start in 100, 700:
        tool = span("tool", start, start + 600, root, f"t{start}")
        spans += [tool, span("tool.blocked_on_user", start, start + 500, tool)]
        spans += [span("tool.execution", start + 500, start + 600, tool)]
    assert savings(spans) == {"serial_tools": 100}


def test_tools_of_different_answers_are_not_serial():
    root, spans = asked(700)
    assert (
        findings([*spans, *call(root, "a", 100, 300), span("llm_request", 300, 400, root), *call(root, "b", 400, 700)])
        == []
    )


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["read x", "read x", "read x"], 200),
        (["read x", "read y"], None),
        (["read x", "edit x", "read x"], None),
        (["read x failed", "read x"], None),
        (["read …", "read …"], None),
    ],
)
@pytest.mark.parametrize("key", ["turntrace.fingerprint", "gen_ai.tool.call.arguments"])
def test_only_the_repeat_of_a_success_with_nothing_between_can_be_dropped(calls, expected, key):
    spans = [root := span("interaction", 0, 100 * len(calls))]
    for number, (name, arguments, *failed) in enumerate(map(str.split, calls)):
        spans += call(root, name, number * 100, number * 100 + 100, {key: arguments}, **(FAILED if failed else {}))
    assert savings(spans).get("repeated_calls") == expected


def test_a_repeated_call_also_saves_the_cost_beneath_it():
    spans = [root := span("interaction", 0, 200)]
    for start in 0, 100:
        tool = span("tool", start, start + 100, root, "research", {"turntrace.fingerprint": "f"})
        spans += [tool, span("llm_request", start, start + 100, tool, "m", priced(0.25))]
    assert [(each["saves_ms"], each["saves_usd"]) for each in findings(spans)] == [(100, 0.25)]


@pytest.mark.parametrize(
    ("first", "second", "cached", "expected"),
    [
        (10_000, 12_000, 0, 0.009),
        (10_000, 12_000, 4000, 0.0054),
        (10_000, 12_000, 9984, 0),
        (10_000, 3000, 0, 0),
        (900, 950, 0, 0),
    ],
)
def test_a_cache_miss_is_priced_as_a_hit(monkeypatch, first, second, cached, expected):
    monkeypatch.setenv("TURNTRACE_PRICES", json.dumps({"m": PRICES}))
    root = span("interaction", 0, 200)
    spans = [root, span("llm_request", 0, 100, root, "m", used(first, 1))]
    spans += [
        span("llm_request", 100, 200, root, "m", used(second, 1, **{"gen_ai.usage.cache_read.input_tokens": cached}))
    ]
    found = [(each["kind"], each["saves_ms"], each["saves_usd"]) for each in findings(spans)]
    assert found == ([("cache_misses", None, expected)] if expected else [])


@pytest.mark.parametrize(
    ("sessions", "pause", "expected"), [("aaa", 1000, [(0.0189, 2)]), ("abc", 1000, []), ("aaa", 400_000, [])]
)
def test_a_conversation_can_miss_the_cache_from_one_turn_to_the_next(monkeypatch, sessions, pause, expected):
    monkeypatch.setenv("TURNTRACE_PRICES", json.dumps({"m": PRICES}))
    spans = []
    for number, session in enumerate(sessions):
        root = span("interaction", number * pause, number * pause + 100, keys={"session.id": session})
        spans += [
            root,
            span("llm_request", number * pause, number * pause + 100, root, "m", used(10_000 + 1000 * number, 1)),
        ]
    assert [(each["saves_usd"], each["turns"]) for each in findings(spans[::-1])] == expected


def test_a_tool_must_be_approved_five_times_and_never_refused():
    approved = flat(turn(n * 2000) for n in range(5))
    assert savings(approved)["approvals_always_granted"] == 3000
    root = span("interaction", 0, 10)
    tool = span("tool", 0, 10, root, "bash")
    refused = [root, tool, span("tool.blocked_on_user", 0, 10, tool, keys={"decision": "cancel"})]
    assert savings(approved[6:]).keys() == savings(approved + refused).keys() == {"slow_hook"}
    assert savings(approved, "--without", "user") == {"slow_hook": 250}


def test_a_hook_that_wraps_the_execution_saves_only_its_own_time():
    root = span("interaction", 0, 1000)
    tool = span("tool", 0, 1000, root, "a")
    spans = [root, tool, span("hook", 0, 1000, tool, "around"), span("tool.execution", 100, 950, tool)]
    assert savings(spans) == {"slow_hook": 150}


def test_nobody_waits_for_a_background_subagents_hook():
    spans = simple()
    agent = span("subagent", 50, 900, links=link_to(spans[-1]))
    assert findings([*spans, agent, span("hook", 50, 900, agent, "lint")]) == []


TYPES = ["llm_request", "tool", "tool.execution", "tool.blocked_on_user", "hook", "subagent"]
SPANS = st.lists(
    st.tuples(st.sampled_from(TYPES), st.integers(0, 30), st.integers(0, 20), st.integers(0, 20)), max_size=14
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(SPANS, st.randoms())
def test_a_replay_without_a_change_is_the_turn_and_skipping_never_slows_it(tmp_path_factory, shapes, chance):
    made = [span("interaction", 0, 20)]
    for type, parent, start, length in shapes:
        made.append(span(type, start * 0.9, start * 0.9 + length, made[parent % len(made)], "x"))
    turns = load(saved(tmp_path_factory.getbasetemp() / "replay", [made]))
    found = next(each for each in turns if each.root.type == "interaction")
    replay, root = Replay(found.root), found.root
    assert replay.duration({}) == root.duration
    skipped = chance.choice(found.spans)
    assert 0 <= root.duration - replay.duration({skipped: skipped.end}) <= skipped.duration


def test_a_very_deep_turn_is_replayed():
    spans = [span("interaction", 0, 100)]
    for _ in range(3000):
        spans.append(span("subagent", 0, 100, spans[-1]))
    assert savings([*spans, span("hook", 0, 40, spans[-1], "lint")]) == {"slow_hook": 40}


def test_an_installed_advisor_is_asked_and_a_broken_one_spoils_nothing(tmp_path):
    (tmp_path / "acme.py").write_text(
        "from turntrace_analysis import Advisor, Change\n"
        "def changes(turn):\n"
        "    return [Change(span.name, {span: span.end}) for span in turn.spans if span.type == 'llm_request']\n"
        "good = Advisor('no_model', changes, lambda name, evidence: f'Do without {name}.')\n"
        "bad = Advisor('bad', lambda turn: 1 / 0, str)\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[turntrace.advisors]\ngood = acme:good\nbad = acme:bad\n")
    command = [sys.executable, "-m", "turntrace_cli", "advise", "--json", saved(tmp_path / "turns", [turn()])]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    found = json.loads(done.stdout)["findings"]
    assert [(each["kind"], each["saves_ms"]) for each in found] == [("no_model", 100), ("slow_hook", 50)]
    assert "the advisor bad failed" in done.stderr

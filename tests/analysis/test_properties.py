"""What holds for any turn."""

import cProfile
import json
import pstats

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from turntrace_analysis import decode, load, selection
from turntrace_analysis.tree.build import build_traces
from turntrace_analysis.tree.groups import Group

from tests.analysis.written import by, genai, nodes, read
from tests.cli.made import as_json, link_to, raw, recording, run, span, turn, used

SEEDED = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@st.composite
def agents(draw):
    """The spans of one turn, as turntrace or the GenAI conventions write them, and those of its calls among them."""
    is_ours = draw(st.booleans())
    spans, calls = [], []

    def add(type, start, end, parent, name, keys=None, **fields):
        operation = {"llm_request": "chat", "tool": "execute_tool"}.get(type, "invoke_agent")
        ours = span(type, start, end, parent, name, keys, **fields)
        spans.append(ours if is_ours else genai(f"{operation} {name}", start, end, parent, keys, **fields))
        return spans[-1]

    def fill(agent, since, until, depth):
        for _ in range(draw(st.integers(1, 4))):
            start = draw(st.integers(since, until - 10))
            end = draw(st.integers(start + 10, until))
            status = {"code": draw(st.sampled_from([0, 0, 0, 2]))}
            ids = draw(st.sampled_from([None, "always the same", f"id{len(spans)}"]))
            if draw(st.booleans()):
                keys = used(draw(st.integers(1, 3)), draw(st.integers(1, 3))) if draw(st.integers(0, 4)) else {}
                keys |= {"gen_ai.response.id": ids} if ids else {}
                keys |= {"gen_ai.response.time_to_first_chunk": 0.02} if draw(st.booleans()) else {}
                calls.append(add("llm_request", start, end, agent, "gpt-4.1", keys, status=status))
                continue
            name = draw(st.sampled_from(["read", "grep"]))
            tool = add("tool", start, end, agent, name, {"gen_ai.tool.call.id": ids} if ids else {}, status=status)
            calls.append(tool)
            if depth and draw(st.booleans()):
                fill(add("subagent", start, end, tool, "helper"), start, end, depth - 1)

    fill(add("interaction", 0, 1000, None, "main"), 0, 1000, 2)
    return spans, calls


@SEEDED
@given(agents())
def test_time_adds_up_and_the_commands_agree(agent):
    text = by("app", *agent[0])
    [found], totals = as_json("show", "--all", "-", input=text)["turns"], as_json("stats", "-", input=text)
    assert sum(found["time_ms"].values()) == sum(node["own_ms"] for node in nodes(found)) == 1000
    assert sum(found["model_ms"].values()) == found["time_ms"]["model"]
    for key in "usage", "time_ms", "model_ms":
        assert totals[key] == found[key]
    assert sum(row["usage"]["input_tokens"] or 0 for row in totals["models"]) == (found["usage"]["input_tokens"] or 0)
    usage = found["usage"]
    if usage["input_tokens"]:
        more = "+" if usage["incomplete"] else ""
        said = f"{usage['input_tokens']}{more} in, {usage['output_tokens']}{more} out"
        assert said in run("report", "-", "-o", "-", input=text).stdout


@SEEDED
@given(agents(), st.data())
def test_duplicating_any_calls_span_changes_no_total(agent, data):
    spans, calls = agent
    original = data.draw(st.sampled_from(calls))
    copy = original | {"spanId": "d" * 16}
    where = data.draw(st.sampled_from(["beside", "inside", "in another process"]))
    if where == "inside":
        copy["parentSpanId"] = original["spanId"]
    twin = by("app", copy, process="2") if where == "in another process" else by("other", copy)

    before, after = (as_json("stats", "-", input=by("app", *spans) + more) for more in ("", twin))
    for key in "turns", "usage", "duration_ms", "models", "tools", "subagents":
        assert after[key] == before[key]
    assert sum(after["time_ms"].values()) == 1000


@SEEDED
@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 12), st.integers(0, 60), st.integers(0, 60), st.integers(0, 2)),
        min_size=1,
        max_size=12,
    )
)
def test_any_tangle_of_spans_gives_turns_whose_time_adds_up(drawn):
    makers = [
        *(
            lambda *at, type=type: span(type, *at, "x")
            for type in ("interaction", "subagent", "tool", "tool.execution")
        ),
        lambda *at: span("llm_request", *at, "m", used(1, 1), status={"code": 2}),
        lambda *at: span("interaction", *at, keys={"turntrace.inferred": True}),
        lambda *at: span("tool", *at, "x", {"turntrace.inferred": True}),
        lambda *at: genai("invoke_agent x", *at, used(2, 2)),
        lambda *at: genai("invoke_workflow x", *at),
        lambda *at: genai("chat m", *at, used(1, 1)),
        lambda *at: genai("execute_tool x", *at),
        lambda *at: raw("step", *at),
    ]
    spans = [raw("root", 0, 120)]
    for kind, parent, start, length, _ in drawn:
        spans.append(makers[kind](start, start + length, spans[parent % len(spans)]))
    lines = [by(f"scope{scope}", each) for (*_, scope), each in zip(drawn, spans[1:], strict=True)]
    seen = []
    for found in read(by("app", spans[0]), *lines):
        assert sum(found["time_ms"].values()) == found["duration_ms"]
        assert sum(found["model_ms"].values()) == found["time_ms"]["model"]
        seen += [node["span_id"] for node in nodes(found)]
    assert len(seen) == len(set(seen))
    [trace] = build_traces([Group(decode("".join([by("app", spans[0]), *lines]).encode()))])
    assert len(trace.spans) == len(spans)


def crowded_tool(size):
    root = span("interaction", 0, 4 * size)
    tool = span("tool", 0, 4 * size, root)
    return [root, tool, *(span(("hook", "tool.execution")[at % 2], at, 3 * size - at, tool) for at in range(size))]


def deep_chain(size):
    spans = [span("interaction", 0, 4 * size)]
    for level in range(1, size):
        spans.append(span(("subagent", "tool")[level % 2], level, 4 * size - level, spans[-1], f"n{level}"))
    return spans


def flat_workflow(size):
    workflow = raw("workflow", 0, 10 * size)
    kinds = ("invoke_agent a", "chat m", "execute_tool t")
    return [workflow, *(genai(kinds[at % 3], at * 10, at // 3 * 30 + 30, workflow) for at in range(size))]


@pytest.mark.parametrize("make", [crowded_tool, deep_chain, flat_workflow])
def test_the_work_grows_about_as_the_spans_do(make):
    def calls_made(size):
        spans, profile = make(size), cProfile.Profile()
        assert profile.runcall(run, "show", "--all", "--no-fold", spans=spans).exit_code == 0
        return pstats.Stats(profile).total_calls

    calls_made(3)  # so that imports are not counted
    assert calls_made(800) < 5.5 * calls_made(200)


def test_a_large_input_is_read_in_batches_with_the_same_result(tmp_path, monkeypatch):
    spans = [each for number in reversed(range(30)) for each in turn(number * 2000)]
    recording(tmp_path, [*spans, span("subagent", 50_001, 51_000, links=link_to(spans[-1]))])
    at_once = [each.to_dict() for each in load(tmp_path)]
    monkeypatch.setattr(selection, "HELD_SPANS", 20)
    assert [each.to_dict() for each in load(tmp_path)] == at_once
    assert json.loads(json.dumps(at_once)) == as_json("show", "--all", tmp_path)["turns"]
    assert (len(at_once), len(at_once[0]["launched"])) == (31, 1)

"""Clocks that differ, spans that are missing, and calls that only look alike."""

import pytest

from tests.analysis.written import by, census, failing, genai, inference, read, time_of, usage_of
from tests.cli.made import as_json, raw, run, span, used

SERVER, CONSUMER = 2, 5
SKEWS = [-60_000, -3000, -400, 0, 400, 3000, 60_000]


def chat(start, end, parent, given=1000, output=50, model="gpt-4o", **keys):
    return genai(f"chat {model}", start, end, parent, used(given, output, **keys))


def agent(start, end, parent=None, name="main", **fields):
    return genai(f"invoke_agent {name}", start, end, parent, **fields)


@pytest.mark.parametrize("skew", SKEWS)
def test_a_gateways_span_is_the_same_call_whatever_its_clock_says(skew):
    root = agent(0, 1100)
    request = chat(0, 1000, root)
    served = raw("POST /chat", 200 + skew, 900 + skew, request, kind=SERVER)
    [turn] = read(by("app", root, request), by("gateway", served, chat(210 + skew, 890 + skew, served), process="2"))
    assert (usage_of(turn), time_of(turn)) == ((1, 1000, 50), {"model": 1000, "other": 100})


@pytest.mark.parametrize("skew", SKEWS)
def test_an_mcp_servers_span_is_the_same_tool_whatever_its_clock_says(skew):
    root = agent(0, 200)
    tool = genai("execute_tool forecast", 0, 200, root)
    served = raw("tools/call forecast", 10 + skew, 60 + skew, tool, {"mcp.method.name": "tools/call"}, kind=SERVER)
    text = by("app", root, tool) + by("mcp", served, process="2")
    assert census(read(text)[0])["tool"] == 1
    assert run("check", "-", input=text).exit_code == 0


@pytest.mark.parametrize("skew", SKEWS)
def test_a_remote_agent_that_fills_its_tool_was_waited_for_whatever_its_clock_says(skew):
    root = span("interaction", 0, 2000)
    tool = span("tool", 0, 2000, root, "ask")
    remote = span("subagent", 20 + skew, 1980 + skew, tool, "expert")
    request = span("llm_request", 30 + skew, 1970 + skew, remote, "m", used(1, 1))
    [turn] = read(by("turntrace", root, tool), by("turntrace", remote, request, process="2"))
    assert time_of(turn) == {"model": 1940, "other": 60}


@pytest.mark.parametrize(("kind", "length", "jobs"), [(CONSUMER, 1950, 1), (1, 500, 1), (SERVER, 500, 2)])
def test_work_that_nobody_waited_for_keeps_its_time(kind, length, jobs):
    root = agent(0, 2000)
    tool = genai("execute_tool enqueue", 0, 2000, root)
    later = [agent(9000 * n, 9000 * n + length, tool, "job", kind=kind) for n in range(1, jobs + 1)]
    turn, *linked = read(by("app", root, tool), by("app", *later, process="2"))
    assert (time_of(turn), len(linked)) == ({"tool": 2000}, jobs)


def test_two_workers_that_do_the_same_at_the_same_time_both_count():
    root = agent(0, 2000)
    workers = [
        by("app", genai("execute_tool grade", n, 900 + n, root), chat(950 + n, 1990, root, 300 + n, 1), process=str(n))
        for n in (2, 3)
    ]
    [turn] = read(by("app", root), *workers)
    assert (usage_of(turn), census(turn)["tool"]) == ((2, 605, 2), 2)


@pytest.mark.parametrize(("cached", "calls"), [(0, 2), (4700, 1)])
def test_prompts_of_different_sizes_are_two_calls_unless_the_cache_explains_it(cached, calls):
    root = agent(0, 1000)
    larger = chat(1, 985, root, 5000, 1, **{"gen_ai.usage.cache_read.input_tokens": cached})
    [turn] = read(by("app", root), by("one", chat(0, 990, root, 300, 1)), by("other", larger))
    assert turn["usage"]["model_calls"] == calls


def test_work_whose_parent_is_missing_stays_in_its_turn_and_is_still_a_fault():
    root = agent(0, 3000)
    lost = raw("step", 1000, 3000, root)
    text = by("app", root, chat(0, 1000, root), genai("execute_tool t", 1000, 2000, lost), chat(2000, 3000, lost))
    [turn] = read(text)
    assert (usage_of(turn), time_of(turn)) == ((2, 2000, 100), {"model": 2000, "tool": 1000})
    assert run("check", "-", input=text).stdout.count("names a parent that is missing") == 2


@pytest.mark.parametrize(("helpers", "in_helpers"), [(1, [2]), (2, [1, 1])])
def test_such_work_is_a_subagents_only_if_no_other_ran_beside_it(helpers, in_helpers):
    root = agent(0, 3000)
    agents = [agent(1000, 3000, root, f"helper{n}") for n in range(helpers)]
    calls = [chat(0, 1000, root), *(chat(1000, 1500, each) for each in agents)]
    [turn] = read(by("app", root, *agents, *calls, chat(2000, 3000, raw("step", 2000, 3000, agents[0]))))
    assert turn["usage"]["model_calls"] == helpers + 2
    assert [usage_of(node)[0] for node in turn["children"] if node["type"] == "subagent"] == in_helpers


def test_a_request_that_holds_a_turn_through_its_tool_is_counted():
    request = chat(0, 3000, None)
    tool = genai("execute_tool ask", 1000, 3000, request)
    helper = agent(1000, 3000, tool)
    totals = as_json("stats", "-", input=by("app", request, tool, helper, chat(1000, 3000, helper, 7, 3)))
    assert usage_of(totals) == (2, 1007, 53)


@pytest.mark.parametrize(
    ("failed", "between", "retry_ms"),
    [("gpt-4o", "backoff", 3000), ("o3", None, 3000), ("o3", "db query", 100), ("text-embedding-3-small", None, 100)],
)
def test_the_request_after_a_failure_is_a_retry_only_if_it_may_do_the_same_job(failed, between, retry_ms):
    root = agent(0, 4000)
    spans = [root, genai(f"chat {failed}", 0, 100, root, **failing(500)), chat(3000, 4000, root)]
    [turn] = read(by("app", *spans, *([raw(between, 100, 3000, root)] if between else [])))
    assert turn["model_ms"]["retry"] == retry_ms


def test_counts_of_zero_are_unknown_and_do_not_pass_a_budget():
    root = agent(0, 1000)
    text = by("app", root, chat(0, 1000, root, 0, 0))
    assert usage_of(read(text)[0]) == (1, None, None)
    assert run("check", "--max", "cost_usd=1", "-", input=text).exit_code == 1


def test_counts_of_zero_do_not_replace_another_librarys():
    root = agent(0, 1000)
    request = chat(0, 1000, root)
    zeros = inference("LLM", "stream", 1, 999, request, {"llm.model_name": "gpt-4o", **used(0, 0)})
    assert usage_of(read(by("app", root, request), by("other", zeros))[0]) == (1, 1000, 50)


@pytest.mark.parametrize(("status", "outcome"), [(0, "failed"), (1, "completed")])
def test_an_errors_type_tells_of_a_failure_unless_the_status_is_ok(status, outcome):
    root = agent(0, 1000)
    tool = genai("execute_tool t", 0, 1000, root, {"error.type": "TimeoutError"}, status={"code": status})
    assert read(by("app", root, tool))[0]["children"][0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("model", "more", "counts"),
    [
        ("gpt-4o", {"total_tokens": 1050, "cache_read.input_tokens": 400, "reasoning_tokens": 20}, (1000, 50)),
        ("claude-sonnet-4-5", {"total_tokens": 1450, "cache_read.input_tokens": 400}, (1400, 50)),
        ("grok-4", {"total_tokens": 1070, "reasoning_tokens": 20}, (1000, 70)),
        ("grok-4", {"reasoning_tokens": 300}, (1000, 350)),
        ("gemini-2.5-flash", {"total_tokens": "2050"}, (1000, 1050)),
        ("gemini-2.5-flash", {"total_tokens": "many"}, (1000, 50)),
    ],
)
def test_cache_and_reasoning_that_a_library_counts_apart_are_added(model, more, counts):
    root = agent(0, 1000)
    request = chat(0, 1000, root, model=model, **{f"gen_ai.usage.{key}": value for key, value in more.items()})
    assert usage_of(read(by("app", root, request))[0]) == (1, *counts)


def test_a_span_of_no_known_type_is_named_if_it_took_the_time():
    root = inference("CHAIN", "rag", 0, 2600)
    [turn] = read(by("app", root, inference("RETRIEVER", "retrieve", 0, 2000, root), chat(2050, 2550, root)))
    assert turn["summary"] == "2.0 s of 2.6 s went to the span retrieve."

"""Traces that lack a call's span, an agent around the calls, or the edge from a request to its attempts."""

import pytest

from tests.analysis.written import by, failing, genai, read, usage_of
from tests.cli.made import as_json, run, span, used

ROLLED_UP = {"turntrace.usage.input_tokens": 300, "turntrace.usage.output_tokens": 30}


def call(start, end, parent, given=100, output=10):
    return genai("chat gpt-4o", start, end, parent, used(given, output))


def is_incomplete(node):
    assert node["usage"]["incomplete"] == node["usage"]["cost_incomplete"]
    return node["usage"]["incomplete"]


@pytest.mark.parametrize("calls", [2, 3])
def test_an_agents_total_above_the_sum_of_its_calls_marks_the_usage_incomplete(calls):
    agent = genai("invoke_agent a", 0, 1000, keys=used(300, 30))
    spans = [agent, *(call(100 * number, 100 * number + 90, agent) for number in range(calls))]
    for answer in as_json("stats", spans=spans), as_json("show", spans=spans)["turns"][0]:
        assert (usage_of(answer), is_incomplete(answer)) == ((calls, 100 * calls, 10 * calls), calls == 2)
    assert run("check", "--max", "model_calls=3", spans=spans).exit_code == (calls == 2)


@pytest.mark.parametrize("calls", [0, 2, 3])
def test_so_does_the_total_on_one_of_our_turns(calls):
    root = span("interaction", 0, 1000, keys=ROLLED_UP)
    requests = [span("llm_request", at, at + 1, root, "gpt-4o", used(100, 10)) for at in range(calls)]
    [turn] = read(by("turntrace", root, *requests))
    assert is_incomplete(turn) == (calls < 3)
    assert ("some model calls are not reported" in turn["summary"]) == (calls < 3)


def test_a_call_that_a_subagent_lacks_is_missed_once():
    agent = genai("invoke_agent a", 0, 1000, keys=used(300, 30))
    helper = genai("invoke_agent b", 100, 900, agent, used(200, 20))
    said = run("show", spans=[agent, call(0, 100, agent), helper, call(100, 200, helper)]).stdout
    assert "1 call without usage" in " ".join(said.split())


def test_a_subagent_that_shares_its_callers_running_total_lacks_nothing():
    agent = genai("invoke_agent a", 0, 1000, keys=used(200, 20))
    helper = genai("invoke_agent b", 100, 900, agent, used(200, 20))
    [turn] = read(by("app", agent, call(0, 100, agent), helper, call(100, 200, helper)))
    assert (usage_of(turn), is_incomplete(turn)) == ((2, 200, 20), False)


@pytest.mark.parametrize("total", [(150, 10), (100, 90)])
def test_a_total_that_counts_only_the_cache_or_the_reasoning_in_another_way_lacks_nothing(total):
    agent = genai("invoke_agent a", 0, 1000, keys=used(*total))
    assert not is_incomplete(read(by("app", agent, call(0, 100, agent)))[0])


def test_a_chat_call_with_nothing_around_it_is_a_turn_but_an_embedding_is_not():
    spans = [call(0, 100, None), call(200, 500, None), genai("embeddings e", 600, 700, keys=used(5, 0))]
    totals = as_json("stats", spans=spans)
    assert (totals["turns"], totals["p95_ms"], totals["time_ms"]["model"]) == (2, 300, 400)
    assert usage_of({"usage": totals["usage_outside_turns"]}) == (1, 5, 0)
    assert as_json("advise", spans=spans)["turns"] == 2
    assert [run("check", "--max", limit, spans=spans).exit_code for limit in ("p95=1s", "p95=200ms")] == [0, 1]


def attempts(parent, at=0):
    refused = [genai("chat gpt-4o", at + start, at + start + 50, parent, **failing(429)) for start in (1, 500)]
    return [*refused, call(at + 1500, at + 1999, parent)]


@pytest.mark.parametrize("reported", [used(100, 10), {}])
@pytest.mark.parametrize("where", ["beside", "beneath"])
def test_a_clients_attempts_are_one_call_with_the_frameworks_span(where, reported):
    agent = genai("invoke_agent a", 0, 2000)
    request = genai("chat gpt-4o", 0, 2000, agent, reported)
    [turn] = read(by("framework", agent, request), by("client", *attempts(agent if where == "beside" else request)))
    assert (usage_of(turn), is_incomplete(turn), turn["model_ms"]["retry"]) == ((1, 100, 10), False, 1500)
    assert turn["children"][0]["failed_attempts"] == ["429", "429"]


def test_a_call_whose_attempts_all_failed_is_one_call():
    agent = genai("invoke_agent a", 0, 600)
    request = genai("chat gpt-4o", 0, 551, agent, **failing(429))
    [turn] = read(by("framework", agent, request), by("client", *attempts(agent)[:2]))
    assert turn["usage"]["model_calls"] == 1


def test_the_attempts_of_calls_that_run_together_are_shared_out():
    agent = genai("invoke_agent a", 0, 2100)
    requests = [call(at, at + 2000, agent) for at in (0, 10)]
    [turn] = read(by("framework", agent, *requests), by("client", *attempts(agent), *attempts(agent, 10)))
    assert usage_of(turn) == (2, 200, 20)


def test_a_failed_call_during_another_that_was_not_retried_is_its_own():
    agent = genai("invoke_agent a", 0, 2000)
    theirs = [call(1, 1999, agent), genai("chat gpt-4o", 10, 60, agent, **failing(429))]
    [turn] = read(by("framework", agent, call(0, 2000, agent)), by("client", *theirs))
    assert usage_of(turn) == (2, 100, 10)

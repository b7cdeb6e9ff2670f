import pytest
from genai_prices import Usage, calc_price

from tests.cli.made import as_json, raw, run, shape, span, turns, used


def operation(name, start, end, parent=None, **keys):
    return raw(name, start, end, parent, {"gen_ai.operation.name": name.split()[0], **keys})


def tokens(node):
    return node["usage"]["input_tokens"], node["usage"]["output_tokens"]


@pytest.mark.parametrize(
    ("name", "keys", "type"),
    [
        ("x.hook", {"turntrace.type": "tool", "gen_ai.operation.name": "chat"}, "tool"),
        ("qwen-code.tool.execution", {"gen_ai.operation.name": "chat"}, "tool.execution"),
        ("execute_tool git.hook", {"gen_ai.operation.name": "execute_tool"}, "tool"),
        ("x", {"gen_ai.operation.name": "chat", "openinference.span.kind": "TOOL"}, "llm_request"),
        ("x", {"gen_ai.operation.name": "other", "openinference.span.kind": "AGENT"}, "subagent"),
        ("x", {"openinference.span.kind": "CHAIN"}, "span"),
        ("webhook", {}, "span"),
        ("qwen-code.tool", {"log.bridge": True}, "log"),
    ],
)
def test_where_a_spans_type_comes_from(name, keys, type):
    root = span("interaction", 0, 10)
    assert shape(turns(spans=[root, raw(name, 0, 5, root, keys)])[0]) == ("interaction", type)


def test_the_outermost_agent_span_is_the_turn_and_those_inside_are_subagents():
    server = raw("POST /chat", 0, 100)
    outer = operation("invoke_agent boss", 10, 90, server)
    tool = operation("execute_tool delegate", 20, 80, outer)
    [found] = turns(spans=[server, outer, tool, operation("invoke_agent helper", 30, 70, tool)])
    assert shape(found) == ("interaction", ("tool", "subagent"))
    assert (found["name"], found["duration_ms"], found["children"][0]["name"]) == ("boss", 80, "delegate")


def test_a_root_with_a_model_call_beneath_it_is_a_turn():
    root = raw("chain", 0, 100, keys={"openinference.span.kind": "CHAIN"})
    keys = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 7, "llm.token_count.completion": 2}
    [found] = turns(spans=[root, raw("ChatOpenAI", 0, 60, root, keys), raw("GET /health", 0, 1)])
    assert (found["time_ms"]["model"], found["time_ms"]["other"], tokens(found)) == (60, 40, (7, 2))


def test_a_call_outside_any_turn_is_shown_only_when_there_is_nothing_else_but_always_counted():
    alone, root = span("llm_request", 50, 60, name="m", keys=used(5, 1)), span("interaction", 0, 10)
    assert [found["type"] for found in turns(spans=[alone])] == ["llm_request"]
    assert [found["type"] for found in as_json("show", spans=[alone, root])["turns"]] == ["interaction"]
    totals = as_json("stats", spans=[alone, root])
    assert (totals["turns"], tokens(totals)) == (1, (5, 1))


def test_of_usage_on_nested_spans_only_the_innermost_counts_and_never_an_agents_own_total():
    agent = operation("invoke_agent a", 0, 100, **used(110, 21))
    wrapper = raw("call_llm", 0, 90, agent, used(12, 3))
    request = operation("chat m", 0, 90, wrapper, **used(11, 2))
    tool = operation("execute_tool t", 50, 90, request)
    spans = [agent, wrapper, request, raw("openai.chat", 0, 40, request, used(10, 1)), tool]
    spans.append(operation("chat m", 60, 70, tool, **used(100, 20)))
    [found] = turns(spans=spans)
    assert (tokens(found), found["usage"]["model_calls"], found["usage"]["incomplete"]) == ((110, 21), 2, False)
    assert [(model["count"], tokens(model)) for model in as_json("stats", spans=spans)["models"]] == [(2, (110, 21))]


def test_an_outer_spans_usage_counts_when_nothing_inside_reported_any():
    agent = operation("invoke_agent a", 0, 100, **used(30, 4))
    assert tokens(turns(spans=[agent, operation("chat m", 0, 9, agent)])[0]) == (30, 4)
    outer = operation("chat m", 0, 90, agent, **used(20, 2))
    [found] = turns(spans=[agent, outer, operation("chat m", 0, 9, outer)])
    assert (tokens(found), found["usage"]["model_calls"]) == ((20, 2), 1)


def test_usage_that_was_never_reported_is_unknown_not_zero():
    root = span("interaction", 0, 100)
    silent = span("llm_request", 0, 10, root, "gpt-4.1")
    usage = turns(spans=[root, silent])[0]["usage"]
    assert (usage["input_tokens"], usage["cost_usd"], usage["incomplete"]) == (None, None, True)
    assert "unknown  unknown  unknown" in run("stats", spans=[root, silent]).stdout
    spans = [root, silent, span("llm_request", 10, 20, root, "gpt-4.1", used(5, 1))]
    assert "5+ in, 1+ out" in run("show", spans=spans).stdout


def cost_of(model, keys):
    root = span("interaction", 0, 100)
    return turns(spans=[root, span("llm_request", 0, 10, root, model, keys)])[0]["usage"]["cost_usd"]


def test_a_spans_own_cost_wins_under_any_namespace():
    assert cost_of("gpt-4.1", used(1000, 10, **{"acme.agent.cost_usd": 1.5})) == 1.5
    assert cost_of("gpt-4.1", used(1000, 10, **{"acme.cost_usd": 0})) == 0


@pytest.mark.parametrize("written", ["cache_write", "cache_creation"])
def test_a_call_without_a_cost_has_its_list_price(written):
    cache = {"gen_ai.usage.cache_read.input_tokens": 600, f"gen_ai.usage.{written}.input_tokens": 100}
    usage = Usage(input_tokens=1000, output_tokens=10, cache_read_tokens=600, cache_write_tokens=100)
    expected = calc_price(usage, "claude-haiku-4-5").total_price
    assert cost_of("claude-haiku-4-5", used(1000, 10, **cache)) == pytest.approx(float(expected))


def test_an_unlisted_model_has_no_cost():
    assert cost_of("home-made", used(1000, 10)) is None


@pytest.mark.parametrize("count", ["many", -5, float("inf"), 1e30])
def test_a_count_that_is_no_count_is_unknown(count):
    root = span("interaction", 0, 100)
    [found] = turns(spans=[root, span("llm_request", 0, 10, root, "m", used(count, count))])
    assert tokens(found) == (None, None)


@pytest.mark.parametrize(
    ("keys", "status", "outcome"),
    [
        ({"acme.outcome": "denied"}, {}, "denied"),
        ({}, {"code": "STATUS_CODE_ERROR"}, "failed"),
        ({"turntrace.outcome": "failed"}, {"code": 2}, "failed"),
        ({"build.outcome": "cancelled"}, {"code": 1}, "completed"),
        ({"build.outcome": "failed"}, {}, "completed"),
        ({"tool.failure_kind": "cancelled", "success": False}, {}, "cancelled"),
    ],
)
def test_outcomes(keys, status, outcome):
    root = span("interaction", 0, 10)
    assert (
        turns(spans=[root, span("tool", 0, 5, root, keys=keys, status=status)])[0]["children"][0]["outcome"] == outcome
    )


def test_a_frameworks_duplicate_span_has_no_time_and_no_usage():
    root = span("interaction", 0, 100)
    twin = operation("chat m", 0, 90, root, **used(5, 1), **{"turntrace.duplicate": True})
    [found] = turns(spans=[root, twin, span("llm_request", 10, 60, root, "m", used(5, 1))])
    assert (found["time_ms"]["model"], tokens(found)) == (50, (5, 1))

import pytest

from tests.across.turns import call, flat, labelled, priced, simple
from tests.cli.made import as_json, link_to, raw, run, span, turn, used


def test_groups_are_ranked_by_cost_and_add_up():
    spans = flat([simple(0, user="ann"), simple(1, 300, user="ann"), simple(2, cost=0.5, user="bob"), simple(3)])
    spans += [agent := span("subagent", 9, 20, keys=labelled(user="ann"), links=link_to(spans[1]))]
    spans += [span("llm_request", 9, 20, agent, "m", priced(0.1))]
    totals = as_json("stats", "--by", "user", spans=spans)
    groups = [(each["key"], each["turns"], each["p95_ms"], each["usage"]["cost_usd"]) for each in totals["groups"]]
    assert groups == [("bob", 1, 100, 0.5), ("ann", 2, 300, 0.12), (None, 1, 100, 0.01)]
    assert sum(each["duration_ms"] for each in totals["groups"]) == totals["duration_ms"]
    assert totals["summary"] == "The turns with user=bob cost most: $0.50 of $0.63."


def test_a_turn_with_several_tools_is_in_each_group_and_the_text_says_so():
    spans = simple(0, tools=[("a", 1), ("b", 1), ("a", 1)]) + simple(500, tools=[("a", 1)])
    groups = as_json("stats", "--by", "tool", spans=spans)["groups"]
    assert [(each["key"], each["turns"]) for each in groups] == [("a", 2), ("b", 1)]
    assert "counts under each tool" in run("stats", "--by", "tool", spans=spans).stdout


def test_days_are_in_order_and_can_be_selected():
    spans = flat(simple(day * 86_400_000, cost=day + 1) for day in range(3))
    days = [each["key"] for each in as_json("stats", "--by", "day", spans=spans)["groups"]]
    assert days == sorted(set(days))
    assert as_json("stats", "--where", f"day={days[1]}", spans=spans)["usage"]["cost_usd"] == 2


def test_a_models_speed_and_cache_hit_rate_are_measured_or_unknown():
    root = span("interaction", 0, 5000)
    streamed = {"gen_ai.usage.cache_read.input_tokens": 750, "turntrace.llm_request.time_to_first_token": 0.2}
    spans = [root, span("llm_request", 0, 2200, root, "a", used(1000, 100, **streamed))]
    totals = as_json("stats", spans=[*spans, span("llm_request", 3000, 4000, root, "b", {})])
    keys = "cache_hit_rate", "first_token_p50_ms", "tokens_per_second"
    assert [[model[key] for key in keys] for model in totals["models"]] == [[0.75, 200, 50], [None] * 3]
    assert totals["cache_hit_rate"] == 0.75


def test_failures_are_grouped_by_cause_and_counted_where_they_began():
    def failing(at, error_type, message):
        failure = {"keys": {"error.type": error_type}, "status": {"code": 2, "message": message}}
        root = span("interaction", at, at + 10, **failure)
        tool = span("tool", at, at + 10, root, "fetch", **failure)
        return [root, tool, span("tool.execution", at, at + 10, tool, **failure)]

    turns = [failing(0, "NotFound", "no order 12"), failing(20, "NotFound", "no order 7"), failing(40, "Timeout", "")]
    lost = span("interaction", 60, None)
    failures = as_json("stats", spans=[*flat(turns), lost, *call(lost, "bash", 60, None)])["failures"]
    assert [(each["name"], each["error"], each["count"]) for each in failures] == [
        ("fetch", "NotFound: no order 7", 2),
        ("bash", "lost: its process died", 1),
        ("fetch", "Timeout", 1),
    ]
    assert failures[0]["example"] == turns[1][0]["traceId"]


def test_a_failure_that_two_spans_describe_in_their_own_words_counts_once():
    def failed(error_type):
        return {"keys": {"error.type": error_type}, "status": {"code": 2}}

    root = span("interaction", 0, 100)
    request, tool = (
        span("llm_request", 0, 9, root, "m", **failed("BadRequest")),
        span("tool", 9, 99, root, "t", **failed("tool_error")),
    )
    spans = [
        root,
        request,
        raw("POST", 0, 9, request, **failed("400")),
        tool,
        span("tool.execution", 9, 99, tool, **failed("timeout")),
    ]
    assert [(each["name"], each["error"]) for each in as_json("stats", spans=spans)["failures"]] == [
        ("m", "BadRequest"),
        ("t", "timeout"),
    ]


@pytest.mark.parametrize(("options", "expected"), [([], 860), (["--without", "user"], 260)])
def test_a_tools_duration_can_leave_out_its_wait(options, expected):
    assert as_json("stats", *options, spans=turn())["tools"][0]["p50_ms"] == expected

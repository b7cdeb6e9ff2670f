from datetime import UTC, datetime

import pytest

from tests.cli.made import as_json, nanos, raw, run, span, turn, used


def test_stats_gives_time_by_category_and_percentiles_by_nearest_rank():
    totals = as_json("stats", spans=[each for wait in range(1, 101) for each in turn(wait * 2000, wait=wait)])
    assert totals["time_ms"] == {"model": 10_000, "user": 5050, "hook": 5000, "tool": 20_000, "other": 5000}
    assert (totals["turns"], totals["spans"], totals["p50_ms"], totals["usage"]["cost_usd"]) == (100, 600, 450, 25)
    [bash] = totals["tools"]
    assert (bash["name"], bash["count"], bash["p50_ms"], bash["p95_ms"]) == ("bash", 100, 310, 355)
    assert [(each["name"], each["count"]) for each in totals["hooks"] + totals["models"]] == [
        ("PreToolUse", 100),
        ("m", 100),
    ]


def test_stats_gives_a_tool_and_a_subagent_the_usage_beneath_them():
    root = span("interaction", 0, 100)
    tool = span("tool", 0, 100, root, "agent")
    agent = span("subagent", 0, 100, tool, "Explore", {"turntrace.usage.input_tokens": 30}, status={"code": 2})
    calls = [span("llm_request", 0, 9, agent, "m", used(given, 1, **{"x.cost_usd": 0.5})) for given in (10, 20)]
    spans = [root, tool, agent, *calls, span("llm_request", 0, 9, root, "m", used(5, 1))]
    totals = as_json("stats", spans=spans)
    given = {table: totals[table][0]["usage"]["input_tokens"] for table in ("tools", "subagents", "models")}
    assert given == {"tools": 30, "subagents": 30, "models": 35}
    rows = [line.split() for line in run("stats", spans=spans).stdout.splitlines()]
    assert ["Explore", "1", "100", "ms", "100", "ms", "1", "30", "2", "$1.00"] in rows
    assert ["m", "3", "9", "ms", "9", "ms", "0", "35", "3", "$1.00+"] in rows


def test_stats_filters_by_start_and_session():
    spans = turn(0, "a") + turn(5000, "a") + turn(9000, "b")
    since = datetime.fromtimestamp(nanos(5000) / 1e9, UTC).isoformat()

    def count(*arguments):
        return as_json("stats", *arguments, spans=spans)["turns"]

    assert (count("--since", since), count("--session", "a"), count("--since", since, "--session", "a")) == (2, 2, 1)
    assert (count("--since", "90m"), count("--since", "5000w")) == (0, 3)
    assert "neither an age" in run("stats", "--since", "lunch", spans=spans).stderr


def faults(spans):
    result = run("check", spans=spans)
    found = [line for line in result.stdout.splitlines() if line.startswith("fault: ")]
    assert result.exit_code == bool(found)
    return found


def test_a_sound_turn_has_no_fault():
    assert run("check", spans=turn()).stdout == "No faults in 6 spans of 1 trace.\n"


def test_each_child_of_a_missing_parent_is_named_with_its_edge():
    spans = turn()
    tool = spans.pop(4)
    assert len(faults(spans)) == 3
    assert f"span {spans[1]['spanId']} parent {tool['spanId']}" in run("check", spans=spans).stdout


def test_an_interaction_and_another_librarys_span_may_lack_their_parent():
    remote = raw("remote", 0, 100)
    assert faults([span("interaction", 0, 10, remote), raw("GET", 0, 10, remote)]) == []


def test_a_missing_parent_is_no_fault_in_an_unfinished_trace():
    root = span("interaction", 0, None)
    assert faults([root, span("hook", 0, 10, span("tool", 0, 10, root))]) == []


@pytest.mark.parametrize(
    ("type", "keys", "start", "count"),
    [
        ("tool", {}, 11.1, 1),
        ("tool", {}, 10.9, 0),
        ("subagent", {}, 50, 0),
        ("workflow", {"turntrace.scope": True}, 50, 0),
        ("tool", {"acme.span.ttl_expired": True}, 50, 0),
    ],
)
def test_a_late_start_is_a_fault_unless_the_parent_is_a_scope_or_was_swept(type, keys, start, count):
    root = span("interaction", 0, 100)
    parent = span(type, 0, 10, root, keys=keys)
    assert len(faults([root, parent, span("llm_request", start, 60, parent)])) == count


def test_an_execution_outside_a_tool_is_a_fault_and_a_wait_is_not():
    root = span("interaction", 0, 100)
    tool = span("tool", 0, 100, root)
    hosts, agent = raw("host", 0, 50, tool), span("subagent", 0, 50, tool, "a")
    stray = [span("tool.blocked_on_user", 1, 9, root), span("tool.execution", 2, 9, agent)]
    assert faults([root, tool, hosts, agent, span("tool.execution", 0, 9, hosts), *stray]) == [
        "fault: tool.execution is outside a tool, under subagent a",
    ]


def test_a_cycle_is_a_fault():
    own_parent = span("tool", 0, 10, name="bash")
    own_parent["parentSpanId"] = own_parent["spanId"]
    assert faults([own_parent]) == ["fault: tool bash is its own ancestor: its parents form a cycle"]


def test_swept_and_lost_spans_are_listed_but_are_no_fault():
    root = span("interaction", 0, None)
    found = as_json("check", spans=[root, span("tool", 1, 10, root, keys={"turntrace.span.ttl_expired": True})])
    assert ([each["kind"] for each in found["notes"]], found["faults"]) == (["lost", "swept"], [])


def test_a_span_never_ended_and_one_outside_any_turn_are_listed_but_are_no_fault():
    root = span("interaction", 0, 100)
    forgotten = span("tool", 1, 200, root, keys={"turntrace.outcome": "aborted"})
    found = as_json("check", spans=[root, forgotten, span("llm_request", 5, 9)])
    assert ([each["kind"] for each in found["notes"]], found["faults"]) == (["aborted", "outside_turn"], [])


def test_a_custom_type_has_a_row_and_its_spans_are_named_by_their_first_text_field():
    root = span("interaction", 0, 100)
    spans = [root, span("sql", 0, 80, root, keys={"acme.sql.rows": 3, "acme.sql.table": "{orders}"})]
    assert run("show", spans=spans).stdout.startswith("80 ms of 100 ms went to sql {orders}.")
    [row] = as_json("stats", spans=spans)["custom_types"]
    assert (row["name"], row["count"], row["p50_ms"]) == ("sql", 1, 80)

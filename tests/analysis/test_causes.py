"""What a turn is said to have spent its time and money on, and what is said to be unknown."""

import json

import pytest
from turntrace_analysis import FACTS
from turntrace_analysis.tree.registry import installed
from turntrace_llm import pricing

from tests.analysis.written import by, failing, genai, logged, read, time_of, usage_of
from tests.cli.made import as_json, raw, run, span, turns, used


@pytest.mark.parametrize("closed_together", [False, True])
@pytest.mark.parametrize("slow", ["first", "second"])
def test_tools_opened_together_and_run_in_turn_each_get_their_time(slow, closed_together):
    root, change = span("interaction", 0, 2100), 2000 if slow == "first" else 100
    first = span("tool", 0, 2100 if closed_together else change, root, "first")
    second = span("tool", 0, 2100, root, "second")
    spans = [
        root,
        first,
        second,
        span("tool.execution", 0, change, first),
        span("tool.execution", change, 2100, second),
    ]
    [turn] = turns(spans=spans)
    assert time_of(turn) == {"tool": 2100}
    assert f"2.0 s of it for {slow}" in turn["summary"]


def test_a_wait_needs_no_tool():
    root = span("interaction", 0, 1000, name="helper")
    spans = [root, span("tool.blocked_on_user", 0, 900, root)]
    assert turns(spans=spans)[0]["summary"] == "900 ms of 1.0 s went to waiting for the person."
    assert as_json("check", spans=spans)["faults"] == []


def retried(how):
    """Two refusals of 100 ms with waits of 1 s, then an answer whose first token takes 60 of its 100 ms."""
    root = span("interaction", 0, 2300)
    if how == "in its attributes":
        keys = {"x.llm_request.retry_seconds": 2.2, "x.llm_request.time_to_first_token": 2.26}
        request = span("llm_request", 0, 2300, root, "m", used(5, 1, **keys))
        attempts = {"arrayValue": {"values": [{"stringValue": "429"}] * 2}}
        request["attributes"].append({"key": "x.llm_request.failed_attempts", "value": attempts})
        return [root, request]
    answer = used(5, 1, **{"gen_ai.response.time_to_first_chunk": 0.06})
    if how == "as requests":
        refused = [span("llm_request", at, at + 100, root, "m", **failing(429)) for at in (0, 1100)]
        return [root, *refused, span("llm_request", 2200, 2300, root, "m", answer)]
    request = genai("chat m", 0, 2300, root, answer)
    keys = [{"http.request.method": "POST", "http.response.status_code": status} for status in (429, 429, 200)]
    return [root, request, *(raw("POST", at, at + 100, request, keys.pop(0)) for at in (0, 1100, 2200))]


@pytest.mark.parametrize("how", ["in its attributes", "as requests", "as HTTP spans"])
def test_retries_are_model_time_and_are_named_with_their_status(how):
    [turn], totals = turns(spans=retried(how)), as_json("stats", spans=retried(how))
    assert turn["model_ms"] == totals["model_ms"] == {"retry": 2200, "first_token": 60, "generating": 40, "unsplit": 0}
    assert turn["summary"] == "2.2 s of 2.3 s went to retries of the model call (HTTP 429 ×2)."  # noqa: RUF001
    assert not turn["usage"]["incomplete"]
    for command in "show", "stats":
        assert "retries 2.2 s · first token 60 ms · generating 40 ms" in run(command, spans=retried(how)).stdout


def test_the_time_after_a_failure_is_no_retry_if_other_work_came_next():
    root = span("interaction", 0, 1000)
    spans = [root, span("llm_request", 0, 100, root, **failing(500)), span("tool", 300, 400, root)]
    [turn] = turns(spans=[*spans, span("llm_request", 900, 1000, root)])
    assert (turn["model_ms"]["retry"], turn["model_ms"]["unsplit"], turn["time_ms"]["other"]) == (100, 100, 700)


def test_time_that_may_be_an_unreported_categorys_is_not_blamed_on_the_agent():
    agent = genai("invoke_agent a", 0, 1000, keys=used(30, 4))
    spans = [agent, genai("execute_tool t", 0, 100, agent)]
    [turn] = turns(spans=spans)
    assert turn["unreported"] == as_json("stats", spans=spans)["unreported"] == ["model", "user", "hook"]
    assert turn["summary"].startswith("900 ms of 1.0 s is not accounted for: model calls, waits")
    assert (len(turn["time_ms"]), usage_of(turn)) == (5, (None, 30, 4))
    for command in "show", "stats":
        assert "model   not reported" in run(command, spans=spans).stdout


def test_what_another_librarys_agent_leaves_out_is_unreported_in_our_turn_too():
    root = span("interaction", 0, 1000)
    spans = [root, span("llm_request", 0, 50, root, "router"), genai("invoke_agent a", 50, 1000, root, used(30, 4))]
    [turn] = turns(spans=spans)
    assert (turn["unreported"], "own work" in turn["summary"]) == (["model", "user", "hook"], False)


def test_an_agent_that_reports_nothing_of_its_model_has_unknown_usage():
    [turn] = turns(spans=[genai("invoke_agent a", 0, 1000)])
    assert (usage_of(turn), turn["usage"]["cost_usd"]) == ((None, None, None), None)


def test_types_that_the_phase_left_off_are_unreported():
    root = span("interaction", 0, 100)
    assert turns(spans=[root])[0]["unreported"] == []
    off = [{"stringValue": name} for name in ("hook", "tool.blocked_on_user", "tool.execution", "subagent")]
    root["attributes"].append({"key": "turntrace.types_off", "value": {"arrayValue": {"values": off}}})
    assert turns(spans=[root])[0]["unreported"] == ["user", "hook"]


def test_usage_with_one_side_missing_is_incomplete():
    root = span("interaction", 0, 100)
    [turn] = turns(spans=[root, span("llm_request", 0, 9, root, "m", {"gen_ai.usage.input_tokens": 5})])
    assert (usage_of(turn), turn["usage"]["incomplete"]) == ((1, 5, None), True)


def test_usage_that_is_only_logged_joins_its_call():
    agent = genai("invoke_agent a", 0, 100)
    request = genai("chat m", 0, 90, agent)
    details = logged("app", "gen_ai.client.inference.operation.details", 90, request, used(12, 3))
    [turn] = as_json("show", "-", input=details + by("app", agent, request) + details)["turns"]
    assert usage_of(turn) == (1, 12, 3)


@pytest.mark.parametrize("calls", [1, 60])
def test_a_failed_execution_is_an_error_of_its_tool_also_when_folded(calls):
    root = span("interaction", 0, 10_000)
    tools = [span("tool", at, at + 1, root, "bash") for at in range(calls)]
    runs = [span("tool.execution", at, at + 1, tool, status={"code": 2}) for at, tool in enumerate(tools)]
    spans = [root, *tools, *runs]
    assert as_json("stats", spans=spans)["tools"][0]["errors"] == calls
    rows = [line for line in run("show", spans=spans).stdout.splitlines() if "tool bash" in line and "─" in line]
    assert rows
    assert all("failed" in row for row in rows)


@pytest.mark.parametrize(
    ("message", "keys", "line"),
    [
        (
            "order … was not found",
            {"error.type": "NotFound", "http.response.status_code": 404, "turntrace.error.code": "no_order"}
            | {"code.file.path": "/app/orders.py", "code.line.number": 12, "code.function.name": "fetch"},
            "NotFound: order … was not found (HTTP 404, no_order) at orders.py:12 in fetch",
        ),
        ("", {"error.type": "OSError", "turntrace.error.reason": "No space left"}, "OSError: No space left"),
        (
            "CalledProcessError",
            {"error.type": "CalledProcessError", "process.exit.code": 3},
            "CalledProcessError (exit code 3)",
        ),
        ("…", {"error.type": "ValueError"}, "ValueError: [message withheld]"),
        ("it broke", {"error.type": "_OTHER", "code.file.path": "mod.rs"}, "it broke"),
    ],
)
def test_an_errors_facts_make_one_line(message, keys, line):
    spans = [span("interaction", 0, 10, keys=keys, status={"code": 2, "message": message})]
    assert turns(spans=spans)[0]["error"] == line
    shown = run("show", spans=spans, env={"COLUMNS": "120"}).stdout
    assert line in shown
    assert ("withheld for privacy" in shown) == ("…" in line)


def test_a_withheld_value_is_no_name():
    agent = genai("invoke_agent a", 0, 10, keys={"session.id": "…"})
    [turn] = read(by("app", agent, genai("execute_tool search", 0, 5, agent, {"gen_ai.tool.name": "…"})))
    assert (turn["children"][0]["name"], turn["session_id"]) == ("search", None)


def cost_of(model, keys=None, **options):
    root = span("interaction", 0, 100)
    spans = [root, span("llm_request", 0, 10, root, model, used(1_000_000, 0) | (keys or {}))]
    return turns(spans=spans, **options)[0]["usage"]["cost_usd"]


def test_a_deployment_is_priced_by_the_model_that_answered():
    assert cost_of("prod-eu", {"gen_ai.response.model": "gpt-4.1"}) == cost_of("gpt-4.1") > 0


def test_the_setting_prices_overrules_a_list_price_but_not_a_reported_cost(tmp_path, monkeypatch):
    env = {"TURNTRACE_PRICES": json.dumps({"mine": {"input_mtok": 0.5, "output_mtok": 2}})}
    assert cost_of("mine", env=env) == 0.5
    assert cost_of("mine", {"x.cost_usd": 9.0, "x.cost_source": "list"}, env=env) == 0.5
    assert cost_of("mine", {"x.cost_usd": 9.0, "x.cost_source": "response"}, env=env) == 9
    monkeypatch.chdir(tmp_path)
    assert cost_of("mine") is None
    (tmp_path / "pyproject.toml").write_text("[tool.turntrace.prices]\nmine = {input_mtok = 3, output_mtok = 1}\n")
    assert cost_of("mine") == 3


def test_prices_that_cannot_be_used_are_refused_by_name():
    root = span("interaction", 0, 100)
    result = run("stats", spans=[root, span("llm_request", 0, 9, root, "m")], env={"TURNTRACE_PRICES": "cheap"})
    assert (result.exit_code, "TURNTRACE_PRICES" in result.stderr) == (2, True)


def test_the_reader_knows_the_fields_of_a_request_as_the_library_writes_them():
    declared = {(key, fact) for dialect in installed() for fact, keys in dialect.keys.items() for key in keys}
    written = {(key, field) for key, field in pricing.field_attributes("*").items() if field in FACTS}
    assert written <= declared

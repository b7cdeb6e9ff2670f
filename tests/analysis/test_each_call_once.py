import pytest

from tests.analysis.written import by, census, genai, inference, read, time_of, usage_of
from tests.cli.made import as_json, raw, run, span, used

SAID = {"llm.model_name": "gpt-4o-2024-08-06", "llm.token_count.prompt": 100, "llm.token_count.completion": 10}
INFERRED = {"turntrace.inferred": True}


def ours(start, end, parent, **keys):
    return span("llm_request", start, end, parent, "gpt-4o", used(100, 10, **keys))


@pytest.mark.parametrize("where", ["inside", "around", "beside", "in another process", "in another trace"])
def test_a_call_that_two_libraries_record_is_one_node(where):
    root = span("interaction", 0, 1000)
    theirs = inference("LLM", "ChatOpenAI", 101, 899, None if where == "in another trace" else root, SAID)
    own = ours(102 if where == "around" else 100, 898, theirs if where == "around" else root, **{"x.cost_usd": 2.0})
    if where == "inside":
        theirs["parentSpanId"] = own["spanId"]
    text = by("turntrace", root, own) + by("other", theirs, process="2" if "process" in where else "1")

    [turn] = as_json("show", "--all", "-", input=text)["turns"]
    assert (census(turn)["llm_request"], usage_of(turn), turn["usage"]["cost_usd"]) == (1, (1, 100, 10), 2)
    assert as_json("stats", "-", input=text)["usage"] == turn["usage"]
    assert turn["time_ms"]["model"] == pytest.approx(797, abs=1)


@pytest.mark.parametrize("same_trace", [True, False])
def test_a_shared_id_joins_spans_that_overlap_however_loosely(same_trace):
    root, same = span("interaction", 0, 1000), {"gen_ai.response.id": "r1"}
    gateway = genai("chat alias", 600, 700, root if same_trace else None, same)
    text = by("turntrace", root, ours(0, 900, root, **same)) + by("gateway", gateway, process="2")
    assert usage_of(as_json("stats", "-", input=text)) == (1, 100, 10)


@pytest.mark.parametrize(
    ("scope", "start", "keys"),
    [
        ("other", 500, {"gen_ai.response.id": "r1"}),  # a server that repeats its ids
        ("other", 0, {"gen_ai.response.id": "r2"}),
        ("other", 0, {"gen_ai.usage.output_tokens": 11}),
        ("other", 0, {"gen_ai.request.model": "gpt-4o-mini"}),
        ("app", 0, {"gen_ai.response.id": "r1"}),  # one library, and so two calls
    ],
)
def test_two_real_calls_that_look_alike_stay_two(scope, start, keys):
    agent = genai("invoke_agent a", 0, 1000)
    first = genai("chat gpt-4o", 0, 500, agent, used(100, 10, **{"gen_ai.response.id": "r1"}))
    second = genai("chat gpt-4o", start, start + 500, agent, used(100, 10) | keys)
    [turn] = read(by("app", agent, first), by(scope, second))
    assert turn["usage"]["model_calls"] == 2


def test_parallel_calls_that_two_libraries_record_pair_off():
    root = span("interaction", 0, 1000)
    theirs = [inference("LLM", "x", number, 900, root, SAID) for number in range(5)]
    [turn] = read(by("turntrace", root, *(ours(number, 901, root) for number in range(5))), by("other", *theirs))
    assert usage_of(turn) == (5, 500, 50)


def test_workers_that_do_the_same_at_the_same_time_stay_apart():
    root = span("interaction", 0, 1000)
    work = [by("turntrace", span("tool", number, 900, root, "crunch"), process=str(number)) for number in range(3)]
    assert census(read(by("turntrace", root), *work)[0])["tool"] == 3


def test_a_tool_that_calls_itself_is_two_calls():
    root = span("interaction", 0, 100)
    outer = span("tool", 0, 100, root, "walk")
    assert census(read(by("turntrace", root, outer, span("tool", 1, 99, outer, "walk")))[0])["tool"] == 2


def test_a_call_that_only_inherited_the_context_of_an_earlier_one_is_its_own():
    agent = genai("invoke_agent a", 0, 100)
    first = genai("chat m", 0, 40, agent, used(1, 1))
    [turn] = read(by("app", agent, first, genai("chat m", 50, 90, first, used(2, 2))))
    assert (usage_of(turn), turn["time_ms"]["model"]) == ((2, 3, 3), 80)


def test_an_mcp_call_traced_on_both_sides_is_one_tool_with_the_servers_failure():
    root = span("interaction", 0, 600)
    tool = span("tool", 0, 540, root, "weather_forecast", {"gen_ai.tool.call.id": "c1"})
    execution = span("tool.execution", 0, 540, tool)
    sent = raw("MCP send tools/call forecast", 2, 500, execution, {"mcp.method.name": "tools/call"})
    served = genai("execute_tool forecast", 440, 490, sent, {"mcp.method.name": "tools/call"}, status={"code": 2})
    text = by("turntrace", root, tool, execution) + by("mcp", sent) + by("mcp", served, process="2")
    tools = as_json("stats", "-", input=text)["tools"]
    assert [(row["name"], row["count"], row["errors"]) for row in tools] == [("weather_forecast", 1, 1)]


def test_an_mcp_server_that_got_no_context_still_counts_once():
    root = span("interaction", 0, 600)
    served = genai("execute_tool forecast", 440, 490, None, {"mcp.method.name": "tools/call"})
    text = by("turntrace", root, span("tool", 0, 540, root, "mcp__weather__forecast")) + by("mcp", served, process="2")
    assert [row["count"] for row in as_json("stats", "-", input=text)["tools"]] == [1]


def test_two_libraries_are_told_apart_by_their_spans_names_where_scopes_are_lost():
    agent = inference("AGENT", "helper", 0, 1000)
    calls = [inference("LLM", name, 1, 900, agent, SAID) for name in ("ChatOpenAI", "ChatCompletion")]
    assert usage_of(as_json("stats", spans=[agent, *calls])) == (1, 100, 10)


def test_repeated_listings_of_mcp_tools_share_one_row():
    root = span("interaction", 0, 1000)
    listings = [raw("MCP send tools/list", at, at + 10, root) for at in range(0, 500, 100)]
    served = [raw("tools/list", 1, 2, listing) for listing in listings]
    spans = [root, *listings, *served, ours(500, 900, root)]
    [row] = [line for line in run("show", spans=spans).stdout.splitlines() if "tools/list" in line]
    assert "×5" in row  # noqa: RUF001
    assert run("show", "--no-fold", spans=spans).stdout.count("tools/list") == 10


def test_spans_of_the_kind_llm_that_call_no_model_are_no_calls():
    step = inference("CHAIN", "Agent.run", 0, 1000)
    helper = inference("LLM", "OpenAI._prepare_chat_with_tools", 0, 30, step, {"llm.model_name": "gpt-4o"})
    silent = inference("LLM", "OpenAI.chat", 500, 900, step, {"llm.model_name": "gpt-4o"})
    [turn] = read(by("other", step, helper, inference("LLM", "OpenAI.chat", 30, 400, step, SAID), silent))
    assert (turn["usage"]["model_calls"], turn["usage"]["incomplete"]) == (2, True)


def test_an_agent_that_two_libraries_trace_is_one_agent():
    root = span("interaction", 0, 1000, name="helper")
    workflow = inference("AGENT", "Agent workflow", 1, 999, root)
    agent = inference("AGENT", "helper", 2, 999, workflow, {"agent.name": "helper"})
    theirs = [workflow, agent, inference("LLM", "response", 5, 900, agent, SAID)]
    [turn] = read(by("turntrace", root, ours(4, 901, root)), by("other", *theirs))
    assert (census(turn)["subagent"], usage_of(turn), turn["time_ms"]["model"]) == (0, (1, 100, 10), 897)


def loop(parent=None):
    root = span("interaction", 10, 900, parent, keys=INFERRED)
    tool = span("tool", 200, 700, root, "search", {"gen_ai.tool.call.id": "c1", **INFERRED})
    return [root, ours(10, 200, root), tool, ours(700, 900, root)]


def test_what_the_app_traced_during_an_inferred_tool_stands_under_it():
    request = raw("POST /chat", 0, 1000)
    theirs = [request, raw("sign in", 1, 9, request), raw("SELECT", 250, 650, request)]

    [turn] = read(by("turntrace", *loop(request)), by("app", *theirs))

    assert [node["name"] for node in turn["children"][1]["children"]] == ["SELECT"]
    assert time_of(turn) == {"model": 390, "tool": 500}


def test_among_inferred_tools_that_ran_at_once_none_gets_what_the_app_traced():
    request = raw("POST /chat", 0, 1000)
    spans = loop(request)
    spans.append(span("tool", 200, 700, spans[0], "fetch", {"gen_ai.tool.call.id": "c2", **INFERRED}))

    [turn] = read(by("turntrace", *spans), by("app", request, raw("SELECT", 250, 650, request)))

    assert [node["children"] for node in turn["children"]] == [[]] * 4


@pytest.mark.parametrize("key", ["user.id", "enduser.id"])
def test_a_turn_has_the_user_of_the_request_that_it_ran_in(key):
    request = raw("POST /chat", 0, 1000, keys={key: "ann"})

    [group] = as_json("stats", "--by", "user", spans=[request, *loop(request)])["groups"]

    assert group["key"] == "ann"


def test_an_inferred_turn_and_its_tools_are_shown_as_inferred():
    [turn] = read(by("turntrace", *loop()))
    assert (turn["inferred"], turn["children"][1]["inferred"], turn["unreported"]) == (True, True, ["user", "hook"])
    assert "running the tool search (inferred" in turn["summary"]
    assert "tool search  inferred" in run("show", spans=loop()).stdout


@pytest.mark.parametrize("keys", [{}, {"gen_ai.tool.call.id": "c1"}])
def test_an_inferred_turn_and_its_tools_give_way_to_real_spans(keys):
    agent = genai("invoke_agent a", 0, 1000)
    theirs = [agent, genai("chat gpt-4o", 9, 201, agent), genai("execute_tool search", 400, 500, agent, keys)]
    [turn] = read(by("framework", *theirs), by("turntrace", *loop(agent)))
    assert [census(turn)[type] for type in ("interaction", "subagent", "llm_request", "tool")] == [1, 0, 2, 1]
    assert time_of(turn) == {"model": 390, "tool": 100, "other": 510}


def test_a_span_that_names_our_request_as_the_same_call_is_no_turn():
    spans = loop()
    theirs = genai("chat gpt-4o", 9, 201, None, used(7, 7, **{"turntrace.same_call_as": spans[1]["spanId"]}))
    totals = as_json("stats", "-", input=by("turntrace", *spans) + by("other", theirs))
    assert (totals["turns"], usage_of(totals)) == (1, (2, 200, 20))


def test_a_request_of_a_loop_that_gives_way_stands_in_the_step_that_made_it():
    agent = genai("invoke_agent a", 0, 1000)
    steps = [raw("step", 1, 600, agent), raw("step", 601, 999, agent)]
    inferred = loop(steps[0])
    theirs = [
        genai("chat gpt-4o", 2, 201, steps[0], {"turntrace.same_call_as": inferred[1]["spanId"]}),
        genai("execute_tool search", 400, 600, steps[0]),
        genai("chat gpt-4o", 602, 901, steps[1], {"turntrace.same_call_as": inferred[3]["spanId"]}),
    ]
    [turn] = read(by("framework", agent, *steps, *theirs), by("turntrace", *inferred))
    assert time_of(turn) == {"model": 390, "tool": 200, "other": 410}


def test_a_library_that_wraps_each_request_of_an_inferred_turn_adds_no_call():
    counts = {"llm.token_count.prompt": 100, "llm.token_count.completion": 10}
    first, second = (
        inference("LLM", "completion", 9, 201, None, counts),
        inference("LLM", "completion", 699, 901, None, counts),
    )
    totals = as_json("stats", "-", input=by("turntrace", *loop(first)) + by("other", first, second))
    assert (totals["turns"], usage_of(totals)) == (1, (2, 200, 20))

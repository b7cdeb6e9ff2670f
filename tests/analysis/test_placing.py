import pytest

from tests.analysis.written import by, census, genai, inference, read, time_of, usage_of
from tests.cli.made import as_json, link_to, raw, run, shape, span, turns, used


@pytest.mark.parametrize("second_starts", [500, 0])
def test_calls_recorded_beside_their_agents_count_once_under_them(second_starts):
    workflow = raw("workflow.run", 0, 1000)
    spans = [
        workflow,
        genai("invoke_agent writer", 0, 500, workflow, used(100, 10)),
        genai("chat m", 10, 490, workflow, used(100, 10)),
        genai("invoke_agent critic", second_starts, second_starts + 499, workflow, used(200, 20)),
        genai("chat m", second_starts + 10, second_starts + 490, workflow, used(200, 20)),
    ]
    found = {turn["name"]: (shape(turn), usage_of(turn), turn["time_ms"]["model"]) for turn in turns(spans=spans)}
    tree = ("interaction", "llm_request")
    assert found == {"writer": (tree, (1, 100, 10), 480), "critic": (tree, (1, 200, 20), 480)}
    assert usage_of(as_json("stats", spans=spans)) == (2, 300, 30)


def test_a_remote_agent_does_not_take_the_call_that_its_caller_made_meanwhile():
    main = genai("invoke_agent main", 0, 1000)
    remote = genai("invoke_agent remote", 0, 900, main, used(500, 50))
    [turn] = read(by("app", main, remote, genai("chat m", 100, 200, main, used(10, 1))))
    assert (shape(turn), usage_of(turn)) == (("interaction", "subagent", "llm_request"), (1, 510, 51))


def test_an_agent_beside_the_tool_that_ran_it_goes_under_that_tool():
    workflow = raw("Agent Workflow", 0, 1000, keys={"traceloop.span.kind": "workflow"})
    main, helper = genai("invoke_agent main", 0, 1000, workflow), genai("invoke_agent helper", 201, 800, workflow)
    calls = [
        genai("chat m", 0, 200, main),
        genai("execute_tool ask", 200, 800, main),
        genai("chat m", 201, 799, helper),
    ]
    [turn] = read(by("app", workflow, main, helper, *calls))
    assert shape(turn) == ("interaction", "llm_request", ("tool", ("subagent", "llm_request")))
    assert turn["time_ms"]["model"] == 798


def test_a_short_agent_that_merely_ran_during_anothers_tool_stays_where_it_is():
    request = raw("POST /", 0, 1000)
    main, other = genai("invoke_agent main", 0, 1000, request), genai("invoke_agent other", 300, 400, request)
    calls = [genai("chat m", 0, 100, main), genai("execute_tool t", 100, 900, main), genai("chat m", 300, 400, other)]
    assert len(read(by("app", request, main, other, *calls))) == 2


def test_a_workflow_of_several_agents_is_one_turn():
    workflow = genai("invoke_workflow review", 0, 200, keys=used(30, 3))
    agents = [genai("invoke_agent a", at, at + 100, workflow) for at in (0, 100)]
    calls = [genai("chat m", at, at + 90, agent, used(15, 1)) for at, agent in zip((0, 100), agents, strict=True)]
    [turn] = read(by("app", workflow, *agents, *calls))
    assert (turn["name"], census(turn)["subagent"], usage_of(turn)) == ("review", 2, (2, 30, 2))


def test_a_root_far_shorter_than_the_work_beneath_it_is_not_the_turn():
    submit = raw("turn/start", 0, 100)
    task = raw("task", 90, 6000, submit)
    [turn] = read(by("app", submit, task, genai("chat m", 200, 5000, task)))
    assert (turn["name"], turn["duration_ms"], turn["time_ms"]["model"]) == ("task", 5910, 4800)


@pytest.mark.parametrize("root", [raw("handler", 0, 10), genai("invoke_agent a", 0, 10)])
def test_a_turn_whose_span_ended_on_returning_a_stream_lasts_until_the_work_ends(root):
    [turn] = read(by("app", root, genai("chat m", 5, 2000, root), genai("execute_tool t", 2000, 3000, root)))
    assert time_of(turn) == {"model": 1995, "tool": 1000, "other": 5}


def test_a_request_that_stays_open_over_its_tool_ends_where_that_begins():
    agent = genai("invoke_agent a", 0, 700)
    [turn] = read(by("app", agent, genai("chat m", 0, 601, agent), genai("execute_tool t", 300, 600, agent)))
    assert time_of(turn) == {"model": 300, "tool": 300, "other": 100}


def test_an_open_connection_does_not_take_the_time_of_the_work_beside_it():
    agent = genai("invoke_agent a", 0, 1000)
    [turn] = read(by("app", agent, raw("http receive", 0, 1000, agent), genai("chat m", 100, 900, agent)))
    assert time_of(turn) == {"model": 800, "other": 200}


def test_a_parser_that_is_marked_as_an_agent_is_none():
    agent = inference("AGENT", "AgentExecutor", 0, 1000)
    parser = inference("AGENT", "ToolsAgentOutputParser", 900, 901, agent)
    [turn] = read(by("app", agent, inference("LLM", "ChatOpenAI", 0, 900, agent), parser))
    assert shape(turn) == ("interaction", "llm_request", "span")


def launch(subagent_ends, tool_keys=None, keys=None):
    root = span("interaction", 0, 1000)
    tool = span("tool", 0, 100, root, "start", tool_keys)
    subagent = span("subagent", 10, subagent_ends, tool, "audit", keys)
    work = span("llm_request", 20, subagent_ends, subagent, "m", used(500, 50))
    return [root, tool, subagent, work, span("llm_request", 100, 900, root, "m", used(10, 1))]


@pytest.mark.parametrize(("ends", "keys"), [(3000, {}), (500, {}), (90, {"x.subagent.invocation_kind": "background"})])
def test_a_run_that_its_tool_did_not_wait_for_is_a_linked_turn(ends, keys):
    spans = launch(ends, keys=keys)
    first, linked = as_json("show", spans=spans)["turns"]
    assert (usage_of(first), usage_of(linked)) == ((1, 10, 1), (1, 500, 50))
    assert linked["invoker"] == {"trace_id": spans[1]["traceId"], "span_id": spans[1]["spanId"]}
    assert first["children"][0]["launched"] == [{"trace_id": linked["trace_id"], "span_id": linked["span_id"]}]
    totals = as_json("stats", spans=spans)
    assert (totals["turns"], totals["linked_subagents"], as_json("check", spans=spans)["faults"]) == (1, 1, [])


def test_a_run_whose_tool_was_cut_off_while_waiting_stays_in_the_turn():
    assert len(turns(spans=launch(3000, tool_keys={"x.outcome": "cancelled"}))) == 1


@pytest.mark.parametrize(("work_ends", "expected"), [(90, 1), (950, 2)])
def test_another_librarys_subagent_is_linked_only_if_its_work_outlasts_the_tool(work_ends, expected):
    main = genai("invoke_agent main", 0, 1000)
    tool = genai("execute_tool Agent", 0, 100, main)
    helper = genai("invoke_agent helper", 5, 1000, tool)
    spans = [main, tool, helper, genai("chat m", 10, work_ends, helper), genai("chat m", 200, 900, main)]
    assert len(read(by("app", *spans))) == expected


def test_an_outsiders_linked_type_counts_as_a_linked_subagent_does():
    root = span("interaction", 0, 100)
    job = span("job", 50, 900, links=link_to(root))
    spans = [root, job, span("llm_request", 60, 800, job, "m", used(5, 1))]
    totals = as_json("stats", spans=spans)
    assert (totals["turns"], totals["linked_subagents"], totals["p95_ms"]) == (1, 1, 100)
    assert [turn["type"] for turn in as_json("show", spans=spans)["turns"]] == ["interaction", "job"]


def test_a_turn_lasts_while_a_run_inside_it_is_paused_for_a_person():
    root, paused = span("interaction", 0, 100), {"x.outcome": "paused"}
    tool = span("tool", 50, 99, root, "pay", paused)
    wait = span("tool.blocked_on_user", 50, 99, tool, keys=paused)
    later = span("tool", 99, 5000, tool, keys={"turntrace.resumes": tool["spanId"]})
    spans = [
        root,
        tool,
        wait,
        later,
        span("tool.blocked_on_user", 99, 5000, later, keys={"turntrace.resumes": wait["spanId"]}),
    ]
    assert time_of(turns(spans=spans)[0]) == {"user": 4950, "other": 50}


def test_a_turn_that_is_a_small_part_of_its_request_says_what_else_ran():
    request = raw("POST /chat", 0, 3000, kind=2)
    root = span("interaction", 2650, 2950, request)
    spans = [request, span("llm_request", 0, 2600, request, "router"), root, span("llm_request", 2650, 2940, root, "m")]
    assert turns(spans=spans)[0]["within"] == {"name": "POST /chat", "duration_ms": 3000}
    said = " ".join(run("show", spans=spans).stdout.split())
    assert "only 300 ms of the 3.0 s that POST /chat took. Also in it: llm_request router (2.6 s)." in said
    request["startTimeUnixNano"] = root["startTimeUnixNano"]
    assert turns(spans=[request, root])[0]["within"] is None


def test_the_advice_for_a_call_outside_any_turn_fits_its_producer():
    [ours] = as_json("check", spans=[span("llm_request", 0, 1, name="m")])["notes"]
    [theirs] = as_json("check", spans=[genai("execute_tool t", 0, 1)])["notes"]
    assert "attach()" in ours["message"]
    assert "attach()" not in theirs["message"]

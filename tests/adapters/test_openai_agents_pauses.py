"""The openai-agents adapter across approvals."""

import asyncio
import json
import random
from textwrap import dedent

import agents
import pytest
from agents import RunConfig, Runner, ShellTool, ToolGuardrailFunctionOutput, function_tool
from agents.testing import ModelStep
from openai.types.responses.response_output_item import McpApprovalRequest

from tests.adapters.openai_agents_kit import (
    agent,
    call,
    deploy,
    each_way_to_run,
    merged,
    reloaded,
    shell_call,
    unusual,
    work,
)

run = pytest.fixture(each_way_to_run, params=["sync", "async", "stream"], name="run")


@pytest.fixture(params=["in_memory", "saved", "saved_after_deciding"])
def answer(request, traces):
    """Take ten seconds over a paused result, and return its state with the decisions: True, False or "always"."""

    def answer(lead, result, **decisions):
        state = result.to_state()
        if request.param == "saved":
            state = reloaded(lead, state.to_string())
        traces.advance(10)
        for item in state.get_interruptions():
            if decision := decisions.get(item.call_id):
                state.approve(item, always_approve=decision == "always")
            elif decision is False:
                state.reject(item)
        return reloaded(lead, state.to_string()) if request.param == "saved_after_deciding" else state

    return answer


def assert_merged(traces, expected):
    assert merged(traces, "decision") == dedent(expected).strip()
    assert len({span.context.trace_id for span in traces.spans}) == 1


def seconds_waited(traces):
    return sum(wait.end_time - wait.start_time for wait in traces.find("tool.blocked_on_user")) / 1e9


def test_a_pause_is_no_error(traces, run):
    run(agent([call("deploy"), call("work")], tools=[deploy, work]), "hi")
    traces.assert_tree("""
        interaction lead [paused]
          llm_request m
          tool work
            tool.execution
          tool deploy [paused]
            tool.blocked_on_user [paused]
    """)


@pytest.mark.parametrize("tracing_disabled", [False, True])
def test_several_approvals_answered_one_at_a_time(traces, run, answer, tracing_disabled):
    lead = agent([call("deploy", "a"), call("deploy", "b")], [call("deploy", "c")], tools=[deploy])
    config = RunConfig(tracing_disabled=tracing_disabled, group_id="s1")
    result = run(lead, "hi", run_config=config)
    for decision in ({"a": True}, {}, {"b": False}, {"c": True}):
        result = run(lead, answer(lead, result, **decision), run_config=config)
    assert result.final_output == "done"
    assert_merged(
        traces,
        """
        interaction lead
          llm_request
          tool deploy
            tool.blocked_on_user decision=proceed_once
            tool.execution
          tool deploy [denied]
            tool.blocked_on_user decision=cancel
          llm_request
          tool deploy
            tool.blocked_on_user decision=proceed_once
            tool.execution
          llm_request
        """,
    )
    assert seconds_waited(traces) == 10 + 30 + 10
    assert {span.attributes["session.id"] for span in traces.spans} == {"s1"}


def test_approving_for_good_answers_the_same_tools_other_calls(traces, run, answer):
    lead = agent([call("deploy", "a"), call("deploy", "b")], [call("deploy", "c")], tools=[deploy])
    run(lead, answer(lead, run(lead, "hi"), a="always"))
    assert merged(traces, "decision").count("decision=proceed_always") == 2
    assert (seconds_waited(traces), len(traces.find("tool.execution"))) == (20, 3)


def test_refusing_for_good_denies_later_calls_without_a_wait(traces, run):
    lead = agent([call("deploy")], [call("deploy")], tools=[deploy])
    state = run(lead, "hi").to_state()
    state.reject(state.get_interruptions()[0], always_reject=True, rejection_message="never")
    run(lead, state)
    assert_merged(
        traces,
        """
        interaction lead
          llm_request
          tool deploy [denied]
            tool.blocked_on_user decision=cancel
          llm_request
          tool deploy [denied]
          llm_request
        """,
    )


def test_decisions_made_on_the_context_are_read_from_what_happens(traces, run):
    lead = agent([call("deploy"), call("deploy")], tools=[deploy])
    result = run(lead, "hi")
    result.context_wrapper.approve_tool(result.interruptions[0])
    result.context_wrapper.reject_tool(result.interruptions[1])
    run(lead, result.to_state())
    tree = merged(traces, "decision")
    assert "decision=proceed_once\n    tool.execution" in tree
    assert "[denied]\n    tool.blocked_on_user decision=cancel" in tree


def test_guardrails_before_the_approval_belong_to_the_same_call(traces, run, answer):
    guard = agents.tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.allow())
    guarded = function_tool(lambda: "", name_override="deploy", needs_approval=True, tool_input_guardrails=[guard])
    lead = agent([call("deploy", "a")], tools=[guarded])
    config = RunConfig(tool_execution=agents.ToolExecutionConfig(pre_approval_tool_input_guardrails=True))
    run(lead, answer(lead, run(lead, "hi", run_config=config), a=True), run_config=config)
    assert_merged(
        traces,
        """
        interaction lead
          llm_request
          tool deploy
            hook tool_input_guardrail
            tool.blocked_on_user decision=proceed_once
            hook tool_input_guardrail
            tool.execution
          llm_request
        """,
    )


def test_shell_and_hosted_mcp_approvals_pause_too(traces, run, answer):
    request = McpApprovalRequest(id="b", type="mcp_approval_request", server_label="w", name="search", arguments="{}")
    server = {"type": "mcp", "server_label": "w", "server_url": "http://127.0.0.1:9", "require_approval": "always"}
    tools = [ShellTool(executor=lambda request: "", needs_approval=True), agents.HostedMCPTool(server)]
    lead = agent(shell_call("a"), unusual(request), tools=tools)
    result = run(lead, answer(lead, run(lead, "hi"), a=True))
    run(lead, answer(lead, result, b=True))
    assert_merged(
        traces,
        """
        interaction lead
          llm_request
          tool shell
            tool.blocked_on_user decision=proceed_once
            tool.execution
          llm_request
          tool search
            tool.blocked_on_user decision=proceed_once
          llm_request
        """,
    )


def test_a_handoff_beside_an_approval_happens_after_it(traces, run, answer):
    lead = agent([call("deploy", "a"), call("transfer_to_billing")], tools=[deploy], handoffs=[agent(name="billing")])
    assert run(lead, answer(lead, run(lead, "hi"), a=True)).last_agent.name == "billing"
    assert merged(traces).endswith("    tool.execution\n  tool transfer_to_billing\n    tool.execution\n  llm_request")


def two_deep():
    inner = agent([call("deploy", "a"), call("deploy", "b")], name="inner", tools=[deploy])
    middle = agent([call("dig", input="x")], name="middle", tools=[inner.as_tool("dig", "")])
    return agent([call("ask", "ask", input="x")], tools=[middle.as_tool("ask", "", needs_approval=True)])


def finish_two_deep(run, answer):
    lead = two_deep()
    result = run(lead, "hi")
    for decision in ({"ask": True}, {}, {"a": True}, {"b": False}):
        result = run(lead, answer(lead, result, **decision))
    assert result.final_output == "done"


def test_approvals_two_subagents_down_stay_there(traces, run, answer):
    finish_two_deep(run, answer)
    assert_merged(
        traces,
        """
        interaction lead
          llm_request
          tool ask
            tool.blocked_on_user decision=proceed_once
            tool.execution
            subagent middle
              llm_request
              tool dig
                tool.execution
                subagent inner
                  llm_request
                  tool deploy
                    tool.blocked_on_user decision=proceed_once
                    tool.execution
                  tool deploy [denied]
                    tool.blocked_on_user decision=cancel
                  llm_request
              llm_request
          llm_request
        """,
    )
    assert seconds_waited(traces) == 10 + 20 + 30
    assert sum(turn.attributes.get("turntrace.usage.input_tokens", 0) for turn in traces.find("interaction")) == 600


OFF = [{"phase": 1}, {"phase": 2}, *({"disable": [name]} for name in ("tool", "tool.execution", "llm_request"))]


@pytest.mark.parametrize("settings", OFF, ids=str)
def test_the_tree_stays_connected_with_types_off(traces, run, answer, settings):
    traces.configure(**settings)
    finish_two_deep(run, answer)
    tree = merged(traces)
    assert tree.startswith("interaction lead\n") and all(row.startswith(" ") for row in tree.splitlines()[1:])
    assert "paused" not in tree
    assert tree.count("llm_request") == (0 if settings.get("disable") == ["llm_request"] else 6)
    assert tree.count("tool deploy") == (0 if settings.get("disable") == ["tool"] else 2)


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_a_tool_that_asks_the_person_itself_keeps_its_subagent(traces, run, phase):
    traces.configure(phase=phase)
    helper = agent([call("deploy")], name="helper", tools=[deploy])

    @function_tool
    async def ask():
        state = (await Runner.run(helper, "x")).to_state()
        traces.advance(10)
        state.approve(state.get_interruptions()[0])
        return (await Runner.run(helper, state)).final_output

    run(agent([call("ask")], tools=[ask]), "hi")
    tree = merged(traces)
    assert all(row.startswith(" ") for row in tree.splitlines()[1:]) and "[" not in tree
    assert (tree.count("subagent"), seconds_waited(traces)) == (phase == 3, 0 if phase == 1 else 10)
    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 400


def test_a_subagent_left_waiting_ends_when_its_turn_fails(traces, run):
    @function_tool(failure_error_function=None)
    async def crash():
        while not traces.find("llm_request")[1:]:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        raise ValueError

    helper = agent([call("deploy")], name="helper", tools=[deploy])
    with pytest.raises(agents.UserError):
        run(agent([call("ask", input="x"), call("crash")], tools=[helper.as_tool("ask", ""), crash]), "hi")
    assert "tool ask [cancelled]\n    tool.execution [cancelled]\n    subagent helper [cancelled]" in merged(traces)


@pytest.mark.skipif(not hasattr(agents.RunResult, "checkpoint_reason"), reason="new in 0.30")
def test_a_model_checkpoint_is_a_pause_without_a_wait(traces, run):
    lead = agent(ModelStep(checkpoint_reason="budget"))
    result = run(lead, "hi")
    assert result.checkpoint_reason
    run(lead, result.to_state())
    assert_merged(traces, "interaction lead\n  llm_request\n  llm_request")


def test_the_saved_state_gains_one_key_without_content(traces, run):
    saved = run(agent([call("deploy", "a")], tools=[deploy]), "a secret").to_state().to_json()
    assert saved.pop("turntrace").keys() == {"token", "decisions"}
    traces.configure(disable=["openai-agents"])
    plain = run(agent([call("deploy", "a")], tools=[deploy]), "a secret").to_state().to_json()
    for state in (saved, plain):
        del state["trace"]["id"]
    assert saved == plain


@pytest.mark.parametrize("ours", [None, "text", {}, {"token": "tt9.x"}, {"token": 5, "decisions": {"deploy a": []}}])
def test_a_state_with_no_readable_token_resumes_as_a_new_turn(traces, run, ours):
    lead = agent([call("deploy", "a")], tools=[deploy])
    state = reloaded(lead, json.dumps(run(lead, "hi").to_state().to_json() | {"turntrace": ours}))
    state.approve(state.get_interruptions()[0])
    assert run(lead, state).final_output == "done"
    assert [turn.parent for turn in traces.find("interaction")] == [None, None]
    assert len(traces.find("tool.execution")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_answers_gives_each_call_one_span_with_its_decision(traces, run, answer, seed):
    chance, wanted = random.Random(seed), {}

    def grow(name, depth):
        helpers = [grow(f"{name}{n}", depth - 1) for n in range(chance.randint(0, depth))]
        asked = [f"{name}-{n}" for n in range(chance.randint(1, 2))]
        wanted.update({call_id: chance.random() < 0.6 for call_id in asked})
        calls = [*(call("deploy", call_id) for call_id in asked), *(call(h.name, input="x") for h in helpers)]
        return agent(calls, name=name, tools=[deploy, *(helper.as_tool(helper.name, "") for helper in helpers)])

    lead = grow("a", 2)
    result = run(lead, "hi")
    while result.interruptions:
        some = {item.call_id: wanted[item.call_id] for item in result.interruptions if chance.random() < 0.6}
        result = run(lead, answer(lead, result, **some))
    rows = [row.strip() for row in merged(traces, "gen_ai.tool.call.id", "decision").splitlines()]
    assert "paused" not in str(rows) and len({span.context.trace_id for span in traces.spans}) == 1
    for call_id, approved in wanted.items():
        (place,) = [n for n, row in enumerate(rows) if row.endswith(f"={call_id}")]
        assert ("[denied]" not in rows[place]) is approved
        assert rows[place + 1] == f"tool.blocked_on_user decision={'proceed_once' if approved else 'cancel'}"

"""A run that pauses in one of the app's own turns, and is resumed in another."""

import asyncio

import agents
import pytest
import turntrace
import turntrace_analysis
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import Command

from tests.adapters import openai_agents_kit, test_langgraph, test_pydantic_ai
from tests.adapters.test_conformance import shape


def on_openai_agents():
    lead = openai_agents_kit.agent([openai_agents_kit.call("deploy")], name="main", tools=[openai_agents_kit.deploy])
    result = asyncio.run(agents.Runner.run(lead, "hi"))
    yield
    state = result.to_state()
    state.approve(state.get_interruptions()[0])
    yield asyncio.run(agents.Runner.run(lead, state))


def on_pydantic_ai():
    agent = test_pydantic_ai.make(test_pydantic_ai.scripted("deploy"), test_pydantic_ai.guarded())
    saved = test_pydantic_ai.go(agent, "hi")[1]
    yield
    yield test_pydantic_ai.go(agent, **test_pydantic_ai.answers(saved, approvals={"deploy0": True}))


def on_langgraph():
    graph = test_langgraph.agent(["deploy"], [test_langgraph.deploy], HumanInTheLoopMiddleware({"deploy": True}))
    yield graph.invoke(test_langgraph.HELLO, test_langgraph.THREAD)
    yield graph.invoke(Command(resume={"decisions": [test_langgraph.APPROVE]}), test_langgraph.THREAD)


def rows(turn):
    return {row.strip() for row in shape(turn).splitlines()[1:]}


@pytest.mark.parametrize("framework", [on_openai_agents, on_pydantic_ai, on_langgraph])
def test_the_wait_is_in_the_first_turn_and_the_work_after_it_in_the_second(traces, tmp_path, monkeypatch, framework):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    parts = framework()
    with turntrace.interaction():
        next(parts)
    traces.advance(5)
    with turntrace.interaction():
        next(parts)
    (tmp_path / "spans.json").write_text("".join(span.to_json() for span in traces.spans), encoding="utf-8")
    first, second = (turn.to_dict() for turn in turntrace_analysis.load(tmp_path / "spans.json"))
    # On this clock, everything in a turn starts at once, so the rows have no order.
    assert rows(first) == {"subagent main [paused]", "llm_request", "tool deploy [paused]", "tool.blocked_on_user"}
    assert rows(second) == {"subagent main", "llm_request", "tool deploy", "tool.execution"}
    assert first["time_ms"]["user"] == pytest.approx(5000, abs=100)
    assert [turn["usage"]["input_tokens"] for turn in (first, second)] == [100, 100]

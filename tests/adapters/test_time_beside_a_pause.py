"""Nobody can answer until a run has paused, so work that goes on beside a question keeps its own time."""

import asyncio

import pytest
import turntrace
import turntrace_analysis
from agents import Runner, function_tool
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from tests.adapters import openai_agents_kit as kit
from tests.adapters import test_langgraph as graphs


@pytest.fixture
def slow(traces, monkeypatch):
    """A tool's function that takes five seconds, from when the other tool has come to its question."""
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    asked = asyncio.Event()

    class Watcher:
        @turntrace.hookimpl
        def turntrace_span_start(self, span):
            if span.type.name == "tool.blocked_on_user":
                asked.set()

    async def slow() -> str:
        """Take a while."""
        await asyncio.wait_for(asked.wait(), 30)
        traces.advance(5)
        return "done"

    traces.configure(plugins=[Watcher()])
    return slow


def seconds_by_category(traces, folder):
    (folder / "spans.json").write_text("\n".join(span.to_json() for span in traces.spans), encoding="utf-8")
    (turn,) = turntrace_analysis.load(folder / "spans.json")
    return {category: ms / 1000 for category, ms in turn.to_dict()["time_ms"].items() if ms}


def test_beside_an_agent_that_is_used_as_a_tool(traces, tmp_path, slow):
    helper = kit.agent([kit.call("deploy")], name="helper", tools=[kit.deploy])
    tools = [helper.as_tool("helper", "Helps."), function_tool(slow)]
    lead = kit.agent([kit.call("helper", input="go"), kit.call("slow")], tools=tools)

    async def main():
        state = (await Runner.run(lead, "hi")).to_state()
        traces.advance(10)
        state.approve(state.get_interruptions()[0])
        await Runner.run(lead, state)

    asyncio.run(main())
    assert seconds_by_category(traces, tmp_path) == {"tool": 5, "user": 10}


@pytest.mark.parametrize("in_subagent", [False, True])
def test_beside_a_graphs_interrupt(traces, tmp_path, slow, in_subagent):
    async def ask() -> str:
        """Ask."""
        return str(graphs.interrupt("May I?"))

    async def delegate() -> str:
        """Delegate."""
        await graphs.agent(["ask"], tools, name="helper").ainvoke(graphs.HELLO)
        return "done"

    tools = [StructuredTool.from_function(coroutine=function) for function in (ask, delegate, slow)]
    graph = graphs.agent(["delegate slow" if in_subagent else "ask slow"], tools)

    async def main():
        await graph.ainvoke(graphs.HELLO, graphs.THREAD)
        traces.advance(10)
        await graph.ainvoke(Command(resume=True), graphs.THREAD)

    asyncio.run(main())
    assert seconds_by_category(traces, tmp_path) == {"tool": 5, "user": 10}

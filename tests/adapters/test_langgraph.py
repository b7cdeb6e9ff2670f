"""The LangGraph adapter, in this process, on the real framework. test_conformance.py has the real client."""

import asyncio
import contextlib
import json
import operator
import os
import random
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
import turntrace
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    before_model,
    wrap_tool_call,
)
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, interrupt

THREAD = {"configurable": {"thread_id": "t1"}}
HELLO = {"messages": [("user", "hello")]}
USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110, "input_token_details": {"cache_read": 40}}
APPROVE, REJECT = {"type": "approve"}, {"type": "reject"}


class Model(BaseChatModel):
    """Calls the tools of each step in turn, then says that it is done."""

    steps: list = []  # noqa: RUF012
    model_name: str = "m"
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = sum(isinstance(message, AIMessage) for message in messages)
        names = self.steps[step].split() if step < len(self.steps) else []
        calls = [{"name": name, "args": {}, "id": f"c{step}.{place}"} for place, name in enumerate(names)]
        reply = AIMessage("" if calls else "done", tool_calls=calls, usage_metadata=USAGE)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._generate(messages).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content, tool_calls=reply.tool_calls))
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=USAGE))


def agent(steps, tools=(), *middleware, name="main", **options):
    options.setdefault("checkpointer", InMemorySaver() if name == "main" else None)
    return create_agent(Model(steps=steps), list(tools), middleware=middleware, name=name, **options)


def named(name, function):
    return StructuredTool.from_function(function, name=name, description=name)


def graph_of(state=MessagesState, name="main", compile=(), **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))
    return builder.compile(InMemorySaver() if name == "main" else None, name=name, **dict(compile))


work, deploy = named("work", lambda: "worked"), named("deploy", lambda: "deployed")
ask = named("ask", lambda: str(interrupt("May I?")))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture(params=["invoke", "ainvoke", "stream", "astream", "astream_events"])
def run(request):
    async def read(chunks):
        return [chunk async for chunk in chunks]

    return {
        "invoke": lambda graph, given: graph.invoke(given, THREAD),
        "ainvoke": lambda graph, given: asyncio.run(graph.ainvoke(given, THREAD)),
        "stream": lambda graph, given: list(graph.stream(given, THREAD, stream_mode="messages")),
        "astream": lambda graph, given: asyncio.run(read(graph.astream(given, THREAD, subgraphs=True))),
        "astream_events": lambda graph, given: asyncio.run(read(graph.astream_events(given, THREAD))),
    }[request.param]


def merged(traces):
    """The tree with each span and its continuations as one row. Calls that run at the same time are in order of id."""
    rows, first = {}, {}
    for span in traces.spans:
        attributes, own = dict(span.attributes), span.context.span_id
        first[own] = first[int(attributes["turntrace.resumes"], 16)] if "turntrace.resumes" in attributes else own
        new = {"parent": span.parent and first[span.parent.span_id], "start": span.start_time}
        rows.setdefault(first[own], new).update({"turntrace.outcome": None, **attributes, "end": span.end_time})

    def call_id(row):
        found = row.get("gen_ai.tool.call.id", "")
        return found if "." in found else ""  # only those that the model made up

    def lines(parent, indent):
        step = 0
        below = [(key, row) for key, row in rows.items() if row["parent"] == parent]
        places = {key: (step := step + (not call_id(row))) for key, row in below}
        for key, row in sorted(below, key=lambda item: (places[item[0]], call_id(item[1]))):
            words = [row["turntrace.type"].removeprefix("tool.")]
            keys = ("gen_ai.tool.name", "gen_ai.agent.name", "hook_event", "hook_name", "decision")
            words += [row[key] for key in keys if key in row]
            words += [f"{(row['end'] - row['start']) // 10**9}s"] * ("decision" in row)
            words += ["blocking"] * ("blocking" in row) + [f"[{row['turntrace.outcome']}]"] * bool(
                row["turntrace.outcome"]
            )
            yield indent + " ".join(words)
            yield from lines(key, indent + "  ")

    return list(lines(None, ""))


def assert_merged(traces, expected):
    lines = expected.strip("\n").rstrip().splitlines()
    margin = len(lines[0]) - len(lines[0].lstrip())
    assert "\n".join(merged(traces)) == "\n".join(line[margin:] for line in lines)


def total(traces, key="gen_ai.usage.input_tokens"):
    return sum(span.attributes.get(key, 0) for span in traces.spans)


class Everywhere(AgentMiddleware):
    def before_agent(self, state, runtime):
        pass

    def after_model(self, state, runtime):
        pass

    def wrap_model_call(self, request, handler):
        return handler(request)

    def wrap_tool_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


def test_a_turn_has_its_requests_tools_hooks_and_the_apps_own_spans(traces, run):
    def search():
        with turntrace.SpanType("retrieval")():
            return "found"

    run(agent(["search"], [named("search", search)], Everywhere()), HELLO)
    expected = """
        interaction main
          hook before_agent Everywhere
          hook wrap_model_call Everywhere
            llm_request
          hook after_model Everywhere
          tool search
            hook wrap_tool_call Everywhere
            execution
              retrieval
          hook wrap_model_call Everywhere
            llm_request
          hook after_model Everywhere
    """
    assert_merged(traces, expected)
    assert {span.attributes["session.id"] for span in traces.spans} == {"t1"}
    assert (total(traces), total(traces, "gen_ai.usage.cache_read.input_tokens")) == (200, 80)
    assert turntrace.current() is None


def test_hooks_that_stop_a_call_say_so(traces):
    @wrap_tool_call
    def guard(request, handler):
        return ToolMessage("not allowed", tool_call_id=request.tool_call["id"])

    @before_model(can_jump_to=["end"])
    def limit(state, runtime):
        return {"jump_to": "end"} if len(state["messages"]) > 1 else None

    agent(["work"], [work], guard, limit).invoke(HELLO, THREAD)
    expected = """
        interaction main
          hook before_model limit
          llm_request
          tool work [denied]
            hook wrap_tool_call guard blocking
          hook before_model limit blocking
    """
    assert_merged(traces, expected)


def test_retries_are_one_tool_call_and_blame_no_hook(traces, run):
    failures = iter([True, False, True, False])

    def fail_at_first():
        if next(failures, False):
            raise ConnectionError

    class Flaky(Model):
        def _generate(self, messages, stop=None, run_manager=None):
            if len(messages) == 1:
                fail_at_first()
            return super()._generate(messages)

    retries = [ModelRetryMiddleware(initial_delay=0), ToolRetryMiddleware(initial_delay=0)]
    run(create_agent(Flaky(steps=["flaky"]), [named("flaky", fail_at_first)], middleware=retries, name="main"), HELLO)
    expected = """
        interaction main
          hook wrap_model_call ModelRetryMiddleware
            llm_request [failed]
            llm_request
          tool flaky
            hook wrap_tool_call ToolRetryMiddleware
            execution [failed]
            execution
          hook wrap_model_call ModelRetryMiddleware
            llm_request
    """
    assert_merged(traces, expected)


def test_an_error_reaches_the_app_unchanged(traces, run):
    error = KeyError("secret")

    def broken():
        raise error

    with pytest.raises(KeyError) as raised:
        run(agent(["broken"], [named("broken", broken)], Everywhere()), HELLO)
    assert raised.value is error
    assert [row.split()[0] for row in merged(traces) if "[failed]" in row] == ["interaction", "tool", "execution"]


def test_tools_that_answer_with_an_error_have_failed(traces, run):
    class Own(BaseTool):
        name: str = "own"
        description: str = "A class of the app's own."
        handle_tool_error: bool = True

        def _run(self):
            raise ToolException("secret")

    run(agent(["own missing needs"], [Own(), named("needs", lambda path: path)]), HELLO)
    expected = """
        interaction main
          llm_request
          tool own [failed]
            execution [failed]
          tool missing [failed]
          tool needs [failed]
          llm_request
    """
    assert_merged(traces, expected)
    assert "secret" not in "".join(span.to_json() for span in traces.spans)


def test_a_plain_graph_with_a_tool_node_and_a_streamed_model(traces, run):
    def think(state):
        first, *rest = Model(steps=["work"]).stream(state["messages"])
        return {"messages": [first + rest]}

    def audit(request, handler):
        return handler(request)

    run(graph_of(think=think, act=ToolNode([work], wrap_tool_call=audit)), HELLO)
    expected = """
        interaction main
          llm_request
          tool work
            hook wrap_tool_call audit
            execution
    """
    assert_merged(traces, expected)
    assert total(traces) == 100
    assert "gen_ai.response.time_to_first_chunk" in traces.one("llm_request").attributes


def test_a_span_between_a_models_chunks_is_not_its_child(traces):
    async def think(state):
        async for _ in Model().astream("hi"):
            await work.ainvoke({})

    asyncio.run(graph_of(think=think).ainvoke(HELLO, THREAD))
    assert merged(traces)[:4] == ["interaction main", "  llm_request", "  tool work", "    execution"]
    assert total(traces) == 100


def test_a_reply_from_langchains_cache_costs_no_tokens(traces):
    model = Model(cache=InMemoryCache())
    graph_of(think=lambda state: {"messages": [model.invoke("hi"), model.invoke("hi")]}).invoke(HELLO, THREAD)
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in traces.find("llm_request")] == [100, 0]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_several_approvals_at_once_each_get_their_decision(traces, run, mode):
    graph = agent(
        ["deploy work deploy"], [work, deploy], HumanInTheLoopMiddleware({"deploy": True}, interrupt_mode=mode)
    )
    run(graph, HELLO)
    assert merged(traces)[0] == "interaction main [paused]"
    assert not [span for span in traces.spans if not span.status.is_ok]
    traces.advance(7200)
    answer = {"decisions": [REJECT, APPROVE]}
    if mode == "per_call":
        asked = graph.get_state(THREAD).interrupts
        answer = {one.id: REJECT if one.value["tool_call_id"] == "c0.0" else APPROVE for one in asked}
    run(graph, Command(resume=answer))
    expected = """
        interaction main
          llm_request
          tool deploy [denied]
            blocked_on_user cancel 7200s
          tool work
            execution
          tool deploy
            blocked_on_user proceed_once 7200s
            execution
          llm_request
    """
    assert_merged(traces, expected)


def test_approvals_answered_one_at_a_time_each_keep_their_length(traces, run):
    graph = agent(["ask ask"], [ask])
    run(graph, HELLO)
    for asked, answer in zip(graph.get_state(THREAD).interrupts, ("yes", "No."), strict=True):
        traces.advance(10)
        run(graph, Command(resume={asked.id: answer}))
    expected = """
        interaction main
          llm_request
          tool ask
            execution
            blocked_on_user proceed_once 10s
          tool ask [denied]
            execution
            blocked_on_user cancel 20s
          llm_request
    """
    assert_merged(traces, expected)


def test_a_tool_that_asks_twice_inside_a_hook_is_one_call(traces, run):
    graph = agent(["twice"], [named("twice", lambda: [interrupt(1), interrupt(2)])], ToolRetryMiddleware())
    run(graph, HELLO)
    for seconds in (3, 4):
        traces.advance(seconds)
        run(graph, Command(resume=True))
    expected = """
        interaction main
          llm_request
          tool twice
            hook wrap_tool_call ToolRetryMiddleware
            execution
            blocked_on_user proceed_once 3s
            blocked_on_user proceed_once 4s
          llm_request
    """
    assert_merged(traces, expected)


@pytest.mark.parametrize(
    ("answer", "decision"),
    [(False, "cancel"), ({"approved": False}, "cancel"), ([{"type": "ignore"}], "cancel"), ("Paris", "proceed_once")],
)
def test_a_wait_in_a_node_stands_in_a_tool_of_the_nodes_name(traces, answer, decision):
    graph = graph_of(review=lambda state: {"messages": [str(interrupt("Well?"))]})
    graph.invoke(HELLO, THREAD)
    traces.advance(5)
    graph.invoke(Command(resume=answer), THREAD)
    call = "  tool review" + " [denied]" * (decision == "cancel")
    assert merged(traces) == ["interaction main", call, f"    blocked_on_user {decision} 5s"]


def test_a_breakpoint_is_a_wait_even_if_the_state_is_edited(traces, run):
    graph = agent(["work"], [work], interrupt_before=["tools"])
    run(graph, HELLO)
    traces.advance(5)
    graph.update_state(THREAD, {"messages": []})
    run(graph, None)
    expected = """
        interaction main
          llm_request
          tool breakpoint
            blocked_on_user proceed_once 5s
          tool work
            execution
          llm_request
    """
    assert_merged(traces, expected)


def test_the_functional_api_pauses_and_resumes(traces):
    review = task(lambda: interrupt("Well?"), name="review")

    @entrypoint(checkpointer=InMemorySaver())
    def flow(given):
        return review().result(), work.invoke({})

    flow.invoke("go", THREAD)
    traces.advance(5)
    assert flow.invoke(Command(resume="yes"), THREAD) == ("yes", "worked")
    assert merged(traces) == [
        "interaction LangGraph",
        "  tool flow",
        "    blocked_on_user proceed_once 5s",
        "  tool work",
        "    execution",
    ]


def test_a_resume_that_langgraph_turns_down_leaves_the_turn_paused(traces):
    graph = agent(["ask ask"], [ask])
    asked = graph.invoke(HELLO, THREAD)["__interrupt__"]
    traces.advance(1)
    with pytest.raises(RuntimeError, match="multiple pending"):
        graph.invoke(Command(resume="yes"), THREAD)
    traces.advance(1)
    graph.invoke(Command(resume={one.id: "yes" for one in asked}), THREAD)
    assert merged(traces)[0] == "interaction main"
    assert merged(traces).count("    blocked_on_user proceed_once 2s") == 2


def test_a_new_message_or_a_replay_is_a_new_turn(traces):
    graph = agent(["ask"], [ask])
    graph.invoke(HELLO, THREAD)
    paused_at = graph.get_state(THREAD).config
    graph.invoke(Command(resume="yes"), THREAD)
    graph.invoke(None, paused_at)
    graph.invoke(HELLO, THREAD)
    turns = [row for row in merged(traces) if row.startswith("interaction")]
    assert turns == ["interaction main", "interaction main [paused]", "interaction main"]


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
@pytest.mark.parametrize("leaves", [True, False])
@pytest.mark.parametrize("is_async", [True, False])
def test_an_app_may_stop_reading_at_the_interrupt_or_resume_inside_its_loop(traces, durability, leaves, is_async):
    graph = agent(["ask"], [ask])

    def resume():
        traces.advance(5)
        graph.invoke(Command(resume="yes"), THREAD, durability=durability)

    def is_done(chunk):
        return "__interrupt__" in chunk and (leaves or resume())

    async def read():
        async for chunk in graph.astream(HELLO, THREAD, durability=durability):
            if is_done(chunk):
                return resume()

    if is_async:
        asyncio.run(read())
    elif any(map(is_done, graph.stream(HELLO, THREAD, durability=durability))):
        resume()
    assert [row for row in merged(traces) if "interaction" in row or "[" in row] == ["interaction main"]
    assert "    blocked_on_user proceed_once 5s" in merged(traces)


def test_a_stream_that_is_left_early_is_cancelled_without_noise(traces, caplog):
    graph, kept = agent(["work"], [work], checkpointer=None), []

    async def leave_until_shutdown():
        kept.append(graph.astream(HELLO))
        await anext(kept[0])

    graph.stream(HELLO)
    next(graph.stream(HELLO))
    asyncio.run(leave_until_shutdown())
    assert merged(traces) == ["interaction main [cancelled]", "  llm_request"] * 2
    assert not caplog.records


def test_a_tool_left_running_by_its_nodes_pause_does_not_span_the_wait(traces):
    resumed = []

    @tool
    async def slow():
        """Outlast the node, the first time."""
        await asyncio.sleep(0 if resumed else 60)

    graph = graph_of(
        think=lambda state: {"messages": [Model(steps=["ask slow"]).invoke("hi")]}, act=ToolNode([ask, slow])
    )
    asyncio.run(graph.ainvoke(HELLO, THREAD))
    resumed.append(traces.advance(5))
    asyncio.run(graph.ainvoke(Command(resume="yes"), THREAD))
    expected = """
        interaction main
          llm_request
          tool ask
            execution
            blocked_on_user proceed_once 5s
          tool slow [paused]
            execution [paused]
          tool slow
            execution
    """
    assert_merged(traces, expected)


def delegating(helper):
    async def adelegate():
        return (await helper.ainvoke(HELLO))["messages"][-1].text

    return StructuredTool.from_function(
        lambda: helper.invoke(HELLO)["messages"][-1].text, adelegate, name="delegate", description="delegate"
    )


def test_twin_subagents_with_the_same_call_ids_each_keep_their_own_wait(traces, run):
    helper = agent(["deploy"], [deploy], HumanInTheLoopMiddleware({"deploy": True}), name="helper")
    graph = agent(["delegate delegate"], [delegating(helper)])
    run(graph, HELLO)
    traces.advance(5)
    first, second = graph.get_state(THREAD).interrupts
    run(graph, Command(resume={first.id: {"decisions": [APPROVE]}, second.id: {"decisions": [REJECT]}}))
    expected = """
        interaction main
          llm_request
          tool delegate
            execution
            subagent helper
              llm_request
              tool deploy
                blocked_on_user proceed_once 5s
                execution
              llm_request
          tool delegate
            execution
            subagent helper
              llm_request
              tool deploy [denied]
                blocked_on_user cancel 5s
              llm_request
          llm_request
    """
    assert_merged(traces, expected)
    assert sum(span.attributes["turntrace.usage.input_tokens"] for span in traces.find("interaction")) == 600


def test_a_subagent_with_a_thread_of_its_own_is_resumed_by_its_tool(traces):
    helper, own = agent(["ask"], [ask], name="helper", checkpointer=InMemorySaver()), {"thread_id": "t2"}

    def delegate():
        helper.invoke(HELLO, {"configurable": own})
        traces.advance(5)
        return helper.invoke(Command(resume="yes"), {"configurable": own})["messages"][-1].text

    agent(["delegate"], [named("delegate", delegate)]).invoke(HELLO, THREAD)
    assert [row.strip() for row in merged(traces) if "subagent" in row or "user" in row or "[" in row] == [
        "subagent helper",
        "blocked_on_user proceed_once 5s",
    ]
    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 400


def test_a_pause_that_a_tool_swallows_leaves_nothing_open(traces):
    def delegate():
        with contextlib.suppress(Exception):
            agent(["ask"], [ask], name="helper").invoke(HELLO)

    agent(["delegate"], [named("delegate", delegate)]).invoke(HELLO, THREAD)
    assert merged(traces)[0] == "interaction main"
    assert "    subagent helper [cancelled]" in merged(traces)


def test_a_handoff_is_no_failure_and_each_agent_is_a_subagent(traces, run):
    def transfer(runtime: ToolRuntime):
        return Command(goto="billing", graph=Command.PARENT)

    builder = StateGraph(MessagesState).add_edge(START, "triage")
    builder.add_node("triage", agent(["transfer"], [named("transfer", transfer)], name="triage"))
    builder.add_node("billing", graph_of(name=None, check=lambda state: {"messages": [interrupt("Refund?")]}))
    graph = builder.compile(InMemorySaver(), name="desk")
    run(graph, HELLO)
    run(graph, Command(resume="yes"))
    expected = """
        interaction desk
          subagent triage
            llm_request
            tool transfer
              execution
          subagent billing
            tool check
              blocked_on_user proceed_once 0s
    """
    assert_merged(traces, expected)


@pytest.mark.parametrize("form", ["thread", "function", "class"])
def test_a_run_that_its_tool_does_not_wait_for_is_in_the_background(traces, form):
    launched, begun, released = [], threading.Event(), threading.Event()

    def linger(state):
        begun.set()
        assert released.wait(30)

    helper = graph_of(name="helper", linger=linger)

    def in_thread():
        launched.append(threading.Thread(target=helper.invoke, args=(HELLO,)))
        launched[0].start()
        assert begun.wait(30)  # a bare thread keeps its parent only while the turn is open

    async def in_task():
        launched.append(asyncio.create_task(helper.ainvoke(HELLO)))

    class Launch(BaseTool):
        name: str = "launch"
        description: str = "launch"

        def _run(self):
            raise NotImplementedError

        async def _arun(self):
            await in_task()

    async def main():
        function = StructuredTool.from_function(coroutine=in_task, name="launch", description="launch")
        launch = {"thread": named("launch", in_thread), "function": function, "class": Launch()}[form]
        await agent(["launch"], [launch]).ainvoke(HELLO, THREAD)
        released.set()
        await (asyncio.to_thread(launched[0].join) if form == "thread" else launched[0])

    asyncio.run(main())
    background = traces.one("subagent")
    assert background.attributes["turntrace.subagent.invocation_kind"] == "background"
    assert (background.parent or background.links[0].context).span_id == traces.one("tool").context.span_id
    assert background.parent is None or form != "function"


TYPES = ["llm_request", "tool", "tool.blocked_on_user", "tool.execution", "hook", "subagent"]


@pytest.mark.parametrize("settings", [{"phase": 1}, {"phase": 2}, *({"disable": [name]} for name in TYPES)], ids=str)
def test_with_any_type_off_a_resumed_turn_is_still_one_tree(traces, settings):
    traces.configure(**settings)
    helper = agent(["deploy", "ask"], [deploy, ask], HumanInTheLoopMiddleware({"deploy": True}), name="helper")
    graph = agent(["delegate"], [delegating(helper)], Everywhere())
    graph.invoke(HELLO, THREAD)
    graph.invoke(Command(resume={"decisions": [APPROVE]}), THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    rows = merged(traces)
    assert [row for row in rows if not row.startswith(" ") or "[" in row] == ["interaction main"]
    assert len(rows) == sum("turntrace.resumes" not in span.attributes for span in traces.spans)
    assert total(traces) == (0 if settings == {"disable": ["llm_request"]} else 500)
    assert len({span.context.trace_id for span in traces.spans}) == 1


@pytest.mark.parametrize("seed", range(8))
def test_any_nest_of_agents_and_approvals_ends_as_one_finished_tree(traces, seed):
    rng = random.Random(seed)

    def build(depth):
        tools = [work, deploy, ask, *([delegating(build(depth + 1))] if depth < 2 else [])]
        steps = [" ".join(rng.choice(tools).name for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(1, 2))]
        approval = HumanInTheLoopMiddleware({"deploy": True}, interrupt_mode=rng.choice(["batched", "per_call"]))
        return agent(steps, tools, Everywhere(), approval, name="helper" if depth else "main")

    graph, given, asked = build(0), HELLO, 0
    call = graph.invoke if seed % 2 else lambda *arguments: asyncio.run(graph.ainvoke(*arguments))
    while pending := call(given, THREAD).get("__interrupt__"):
        one = rng.choice(pending)
        count = len(one.value["action_requests"]) if "action_requests" in one.value else 0
        given, asked = (
            Command(resume={one.id: {"decisions": [APPROVE] * count} if count else APPROVE}),
            asked + (count or 1),
        )
    rows = merged(traces)
    assert [row for row in rows if not row.startswith(" ") or "[" in row] == ["interaction main"]
    assert sum("blocked_on_user proceed_once" in row for row in rows) == asked
    assert sum("execution" in row for row in rows) == sum(row.split()[0] == "tool" for row in rows)
    assert sum("subagent" in row for row in rows) == sum("tool delegate" in row for row in rows)


def test_the_app_sees_the_same_chunks_state_history_and_callbacks(traces):
    class State(TypedDict):
        log: Annotated[list, operator.add]

    def configured(config: RunnableConfig):
        return config["configurable"]["thread_id"]

    def observe():
        seen = []

        class Listener(BaseCallbackHandler):
            def on_chain_start(self, serialized, inputs, *, name, parent_run_id, metadata, **details):
                seen.append((name, parent_run_id is None, sorted(metadata)))

        inner = graph_of(State, "inner", review=lambda state: {"log": [interrupt("Well?")]})
        graph = graph_of(State, one=lambda state: {"log": [named("c", configured).invoke({})]}, two=inner)
        config = {**THREAD, "callbacks": [Listener()]}
        for given in ({"log": []}, Command(resume="yes")):
            seen += [list(chunk) for chunk in graph.stream(given, config)]
        assert len(config["callbacks"]) == 1
        history = graph.get_state_history(THREAD)
        return seen, [(s.values, s.next, s.metadata, [(t.name, t.result) for t in s.tasks]) for s in history]

    traced, count = observe(), len(traces.spans)
    traces.configure(disable=["langgraph"])
    assert observe() == traced
    assert len(traces.spans) == count > 0


def test_callbacks_bound_to_a_graph_or_inherited_by_a_subagent_are_called_once(traces):
    seen = []

    class Listener(BaseCallbackHandler):
        def on_tool_start(self, serialized, text, **details):
            seen.append(serialized["name"])

    graph = agent(["delegate"], [delegating(agent(["work"], [work], name="helper"))])
    graph.with_config(callbacks=[Listener()]).invoke(HELLO, THREAD)
    assert seen == ["delegate", "work"]
    assert len(traces.find("tool")) == 2


def test_a_checkpointer_that_refuses_the_token_does_not_stop_the_app(traces, caplog):
    class Strict(InMemorySaver):
        def put_writes(self, config, writes, task_id, task_path=""):
            if "turntrace" in writes[0][0]:
                raise PermissionError
            super().put_writes(config, writes, task_id, task_path)

    graph = agent(["ask"], [ask], checkpointer=Strict())
    graph.invoke(HELLO, THREAD)
    assert graph.invoke(Command(resume="yes"), THREAD)["messages"][-1].text == "done"
    assert "the checkpointer failed with PermissionError" in caplog.text


def test_content_is_written_in_the_conventions_form_when_asked_for(traces):
    def look(runtime: ToolRuntime, where: str = "here"):
        return "found"

    traces.configure(capture_content=True)
    agent(["look"], [named("look", look)]).invoke(HELLO, THREAD)
    turn, call = traces.one("interaction").attributes, traces.one("tool").attributes
    hello, done = (
        {"role": role, "parts": [{"type": "text", "content": text}]}
        for role, text in [("user", "hello"), ("assistant", "done")]
    )
    assert (json.loads(turn["gen_ai.input.messages"]), json.loads(turn["gen_ai.output.messages"])) == (
        [hello],
        [{**done, "finish_reason": "stop"}],
    )
    assert (call["gen_ai.tool.call.arguments"], call["gen_ai.tool.call.result"]) == ("{}", '"found"')
    history = json.loads(traces.find("llm_request")[1].attributes["gen_ai.input.messages"])
    assert [message["parts"][0]["type"] for message in history] == ["text", "tool_call", "tool_call_response"]


def test_tool_definitions_are_written_without_a_servers_credentials(traces):
    traces.configure(capture_content=True)
    model = Model(steps=[]).bind(tools=[{"type": "mcp", "headers": {"x-key": "secret"}}])
    graph_of(think=lambda state: {"messages": [model.invoke("hi")]}).invoke(HELLO, THREAD)
    assert json.loads(traces.one("llm_request").attributes["gen_ai.tool.definitions"]) == [
        {"type": "mcp", "name": "mcp"}
    ]


def test_the_adapters_work_for_a_step_does_not_grow_with_the_history(traces):
    def lines_run(length):
        count = 0

        def count_lines(frame, event, argument):
            nonlocal count
            count += 1
            is_ours = frame.f_globals.get("__name__", "").startswith("turntrace")
            assert frame.f_code.co_name != "get_buffer_string"  # LangChain renders the history for some handlers
            count -= not is_ours
            return count_lines if is_ours else None

        graph = graph_of(
            think=lambda state: {"messages": [Model(steps=["work"]).invoke(state["messages"])]},
            act=lambda state: {"messages": [work.invoke(state["messages"][-1].tool_calls[0])]},
        )
        before = sys.gettrace()
        sys.settrace(count_lines)
        try:
            graph.invoke({"messages": [("user", "hello")] * length}, THREAD)
        finally:
            sys.settrace(before)
        return count

    lines_run(1)
    assert 0 < lines_run(1000) < lines_run(1) * 1.2


def python(*arguments, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TURNTRACE_", "OTEL_"))}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done


def test_configure_does_not_import_the_framework(tmp_path):
    check = "import sys, turntrace; turntrace.configure(); print([m for m in sys.modules if m.startswith('lang')])"
    assert python("-c", check, cwd=tmp_path).stdout.strip() == "[]"


BUILT_EARLY = """
import asyncio, sys, turntrace
sys.path.insert(0, {root!r})
from tests.adapters.test_langgraph import *

def twice(request, execute):
    execute(request)
    return execute(request)

def build():
    everywhere = agent(["work"], [work], Everywhere(), ToolRetryMiddleware(), checkpointer=None)
    decorated = agent(["work"], [work], wrap_tool_call(twice))
    return everywhere, decorated

early = build()
turntrace.configure()
for graphs in early, build():
    for graph in graphs:
        graph.invoke(HELLO, THREAD)
    asyncio.run(graphs[0].ainvoke(HELLO))
"""


def test_a_graph_built_before_configure_gives_the_same_tree(tmp_path):
    def rows(node):
        return [(node["type"], node.get("name")), *map(rows, node.get("children", ()))]

    python("-c", BUILT_EARLY.format(root=str(Path(__file__).parents[2])), cwd=tmp_path)
    turns = json.loads(python("-m", "turntrace_cli", "show", "--json", "--all", cwd=tmp_path).stdout)["turns"]
    trees = [rows(turn) for turn in turns]
    assert trees[:3] == trees[3:]
    assert all("'hook'" in str(tree) for tree in trees)


def test_the_example_runs_offline_and_has_no_fault(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "with_langgraph.py"
    shown = python("-m", "turntrace_cli", "run", example, cwd=tmp_path).stderr
    assert all(row in shown for row in ("tool.blocked_on_user", "subagent", "hook"))
    python("-m", "turntrace_cli", "check", cwd=tmp_path)

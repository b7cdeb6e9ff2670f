"""LangChain without a graph: chains, and the third version of its stream of events."""

import asyncio

import pytest
import turntrace
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from tests.adapters.test_langgraph import HELLO, Model, agent, merged, offline, total, work  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:.*(beta|experimental)")
PROMPT = ChatPromptTemplate([("user", "{question}")])


async def read(chunks):
    return [chunk async for chunk in chunks]


@pytest.mark.parametrize(
    "run",
    [
        lambda chain, given: chain.invoke(given),
        lambda chain, given: list(chain.stream(given)),
        lambda chain, given: asyncio.run(chain.ainvoke(given)),
        lambda chain, given: asyncio.run(read(chain.astream(given))),
        lambda chain, given: asyncio.run(read(chain.astream_events(given))),
    ],
    ids=["invoke", "stream", "ainvoke", "astream", "astream_events"],
)
def test_a_chain_with_a_model_is_a_turn(traces, run):
    def with_results(answer):
        return [HumanMessage("hi"), answer, *map(work.invoke, answer.tool_calls)]

    model = Model(steps=["work"])
    run((PROMPT | model | with_results | model | StrOutputParser()).with_config(run_name="qa"), {"question": "hi"})
    assert merged(traces) == ["interaction qa", "  llm_request", "  tool work", "    execution", "  llm_request"]
    assert total(traces) == 200
    assert turntrace.current() is None


@pytest.mark.parametrize("streams", [False, True])
def test_the_apps_own_loop_on_a_chain_with_tools_is_one_turn(traces, streams):
    chain = ChatPromptTemplate([("placeholder", "{history}")]) | Model(steps=["work", "plain"]).bind(tools=[])
    history = [HumanMessage("hi")]
    while True:
        first, *rest = chain.stream({"history": history}) if streams else [chain.invoke({"history": history})]
        history.append(answer := first + rest if rest else first)
        if not answer.tool_calls:
            break
        (call,) = answer.tool_calls
        history.append(work.invoke(call) if call["name"] == "work" else ToolMessage("ok", tool_call_id=call["id"]))
    rows = ["interaction", "  llm_request", "  tool work", "    execution", "  llm_request", "  tool plain"]
    assert merged(traces) == [*rows, "  llm_request"]
    assert total(traces) == 300


def test_a_chain_without_a_model_is_no_turn(traces):
    (PROMPT | str).invoke({"question": "hi"})
    assert not traces.spans


def test_a_chain_inside_a_turn_is_part_of_it(traces):
    with turntrace.interaction(agent="mine"):
        (PROMPT | Model()).invoke({"question": "hi"})
    assert merged(traces) == ["interaction mine", "  llm_request"]


def test_a_models_stream_of_events_is_a_request(traces):
    async def listen():
        return await (await Model().astream_events("hi", version="v3"))

    with turntrace.interaction():
        assert Model().stream_events("hi", version="v3").output.text == "done"
        assert asyncio.run(listen()).text == "done"
    assert merged(traces) == ["interaction", "  llm_request", "  llm_request"]
    assert total(traces) == 200


def test_a_graphs_stream_of_events_gives_the_same_tree(traces):
    async def listen():
        await read(await agent(["work"], [work], checkpointer=None).astream_events(HELLO, version="v3"))

    list(agent(["work"], [work], checkpointer=None).stream_events(HELLO, version="v3"))
    asyncio.run(listen())
    assert merged(traces) == ["interaction main", "  llm_request", "  tool work", "    execution", "  llm_request"] * 2
    assert total(traces) == 400

"""The conformance app for LangGraph. What it must do is in test_conformance.py."""

import asyncio
import os
import pickle
import sys
import threading
import time
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

os.environ["LANGSMITH_TRACING"] = "false"
model = ChatOpenAI(model="gpt-4o", stream_usage=True)
loop = asyncio.new_event_loop()
background = []
hanging = asyncio.Event()


@tool
def work() -> str:
    """Do some work."""
    time.sleep(0.1)
    return "worked"


@tool
def lint() -> str:
    """Check the code."""
    return "clean"


@tool
def deploy() -> str:
    """Ship the code."""
    time.sleep(0.1)
    return "deployed"


@tool
def broken() -> str:
    """Fail."""
    raise ValueError("out of order")


@tool
async def hang() -> str:
    """Take too long."""
    hanging.set()
    await asyncio.sleep(60)
    return "woke"


class Guard(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        if request.tool_call["name"] == "lint":
            time.sleep(0.2)
        try:
            return handler(request)
        except ValueError as error:
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")

    async def awrap_tool_call(self, request, handler):
        if request.tool_call["name"] == "lint":
            await asyncio.sleep(0.2)
        try:
            return await handler(request)
        except ValueError as error:
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


approval = HumanInTheLoopMiddleware({"deploy": True})
helper = create_agent(model, [work, deploy], middleware=[approval], name="helper")


def prompt(text):
    return {"messages": [{"role": "user", "content": text}]}


def delegate(task: str) -> str:
    """Have a helper do a task."""
    return helper.invoke(prompt(task))["messages"][-1].text


async def adelegate(task: str) -> str:
    return (await helper.ainvoke(prompt(task)))["messages"][-1].text


def launch(task: str) -> str:
    """Have a helper do a task in the background."""
    background.append(threading.Thread(target=helper.invoke, args=(prompt(task),)))
    background[-1].start()
    return "launched"


async def alaunch(task: str) -> str:
    background.append(asyncio.create_task(helper.ainvoke(prompt(task))))
    return "launched"


TOOLS = [work, lint, deploy, broken, hang]
TOOLS += [StructuredTool.from_function(delegate, adelegate), StructuredTool.from_function(launch, alaunch)]
CONFIG = {"configurable": {"thread_id": "t1"}}


async def read_stream(agent, given):
    async for _ in agent.astream(given, CONFIG, stream_mode=["messages", "updates"]):
        pass


async def run_unless_hanging(work):
    hanging.clear()
    task, hung = asyncio.create_task(work), asyncio.create_task(hanging.wait())
    await asyncio.wait([task, hung], return_when=asyncio.FIRST_COMPLETED)
    hung.cancel()
    task.cancel()
    await task


def run(agent, mode, given):
    if mode == "sync":
        agent.invoke(given, CONFIG)
    else:
        work = agent.ainvoke(given, CONFIG) if mode == "async" else read_stream(agent, given)
        loop.run_until_complete(run_unless_hanging(work))
    return agent.get_state(CONFIG)


def save(saver, path):
    path.write_bytes(pickle.dumps((dict(saver.storage["t1"]), dict(saver.writes), dict(saver.blobs))))


def load(saver, path):
    for table, saved in zip(
        (saver.storage["t1"], saver.writes, saver.blobs), pickle.loads(path.read_bytes()), strict=True
    ):
        table.update(saved)


def job(mode, scenario):
    name = f"{mode}_{'pause' if scenario == 'resume' else scenario}"
    saver, path = InMemorySaver(), Path(f"{name}.state")
    agent = create_agent(model, TOOLS, middleware=[Guard(), approval], checkpointer=saver, name=name)
    decision = Command(resume={"decisions": [{"type": "reject" if scenario == "refuse" else "approve"}]})
    if scenario == "resume":
        load(saver, path)
    state = run(agent, mode, decision if scenario == "resume" else prompt(scenario))
    while state.interrupts:
        if scenario in ("pause", "abandon"):
            save(saver, path)
            return "paused"
        time.sleep(0.3)
        state = run(agent, mode, decision)
    return state.values["messages"][-1].text


for argument in sys.argv[1:]:
    try:
        result = job(*argument.split(":"))
    except asyncio.CancelledError:
        result = "cancelled"
    while background:
        launched = background.pop()
        launched.join() if isinstance(launched, threading.Thread) else loop.run_until_complete(launched)
    print(argument, result)

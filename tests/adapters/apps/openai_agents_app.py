"""The conformance scenarios on openai-agents. See test_conformance.py."""

import asyncio
import contextlib
import sys
import threading
import time
from pathlib import Path

from agents import (
    Agent,
    OpenAIResponsesModel,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    function_tool,
    set_trace_processors,
    tool_input_guardrail,
)
from openai import AsyncOpenAI
from pydantic import create_model

set_trace_processors([])
background = []
hanging = threading.Event()


@function_tool
def work() -> str:
    time.sleep(0.1)
    return "worked"


@tool_input_guardrail
async def guard(data):
    await asyncio.sleep(0.2)
    return ToolGuardrailFunctionOutput.allow()


@function_tool(tool_input_guardrails=[guard])
def lint() -> str:
    return "clean"


@function_tool(needs_approval=True)
async def deploy() -> str:
    await asyncio.sleep(0.1)
    return "deployed"


@function_tool
def broken() -> str:
    raise ValueError("out of order")


@function_tool
async def hang() -> str:
    hanging.set()
    await asyncio.sleep(60)
    return "woke"


def agent(name, *tools):
    return Agent(name=name, model=OpenAIResponsesModel("gpt-4o", AsyncOpenAI()), tools=list(tools))


def helper():
    return agent("helper", work, deploy)


@function_tool(name_override="launch")
async def launch_task(task: str) -> str:
    background.append(asyncio.create_task(Runner.run(helper(), task)))
    return "launched"


@function_tool(name_override="launch")
def launch_thread(task: str) -> str:
    background.append(threading.Thread(target=Runner.run_sync, args=(helper(), task)))
    background[-1].start()
    return "launched"


def outer(mode, scenario):
    delegate = helper().as_tool(
        "delegate",
        "Runs a helper.",
        parameters=create_model("Task", task=str),
        input_builder=lambda options: options["params"]["task"],
    )
    launch = launch_thread if mode == "sync" else launch_task
    return agent(f"{mode}_{scenario}", work, lint, deploy, broken, hang, delegate, launch)


async def streamed(lead, prompt):
    result = Runner.run_streamed(lead, prompt)
    async for _ in result.stream_events():
        pass
    return result


async def cancelled(running):
    hanging.clear()
    task = asyncio.ensure_future(running)
    while not hanging.is_set():
        await asyncio.sleep(0.01)
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task
    await asyncio.sleep(0.05)
    return "cancelled"


def job(loop, mode, scenario):
    name = "pause" if scenario == "resume" else scenario
    lead, saved = outer(mode, name), Path(f"{mode}_{name}.state")
    start = streamed if mode == "stream" else Runner.run

    def run(prompt):
        return Runner.run_sync(lead, prompt) if mode == "sync" else loop.run_until_complete(start(lead, prompt))

    if scenario == "cancel":
        return loop.run_until_complete(cancelled(start(lead, scenario)))
    if scenario == "resume":
        state = loop.run_until_complete(RunState.from_string(lead, saved.read_text(encoding="utf-8")))
    else:
        result = run(scenario)
        if not result.interruptions:
            return result.final_output
        state = result.to_state()
        if scenario in ("pause", "abandon"):
            saved.write_text(state.to_string(), encoding="utf-8")
            return "paused"
        loop.run_until_complete(asyncio.sleep(0.3))
    for item in state.get_interruptions():
        (state.reject if scenario == "refuse" else state.approve)(item)
    return run(state).final_output


def main():
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for argument in sys.argv[1:]:
        outcome = job(loop, *argument.split(":"))
        while background:
            running = background.pop()
            running.join() if isinstance(running, threading.Thread) else loop.run_until_complete(running)
        print(argument, outcome)


if __name__ == "__main__":
    main()

"""An ordinary openai-agents app, on a scripted model. Trace it with `turntrace run examples/with_openai_agents.py`."""

import asyncio
import time

from agents import (
    Agent,
    OpenAIResponsesModel,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    set_tracing_disabled,
    tool_input_guardrail,
)
from openai import AsyncOpenAI
from scripted_model import Call, Reply, ScriptedModel

set_tracing_disabled(True)  # the framework would upload its own traces

SCRIPT = {
    "Ship the release": [
        Reply(calls=[Call("review", input="Review the release")], delay=0.1),
        Reply(calls=[Call("deploy", target="production")], delay=0.1),
        Reply("The release is live.", delay=0.1),
    ],
    "Review the release": [Reply(calls=[Call("run_tests")], delay=0.1), Reply("All tests pass.", delay=0.1)],
}


@function_tool
def run_tests() -> str:
    time.sleep(0.3)
    return "42 passed"


@tool_input_guardrail
async def change_freeze(data):
    await asyncio.sleep(0.2)
    return ToolGuardrailFunctionOutput.allow()


@function_tool(needs_approval=True, tool_input_guardrails=[change_freeze])
async def deploy(target: str) -> str:
    await asyncio.sleep(0.1)
    return f"deployed to {target}"


async def main(url):
    model = OpenAIResponsesModel("gpt-4o", AsyncOpenAI(base_url=url, api_key="unused"))
    reviewer = Agent(name="reviewer", model=model, tools=[run_tests])
    lead = Agent(name="release", model=model, tools=[reviewer.as_tool("review", "Reviews a release."), deploy])

    result = await Runner.run(lead, "Ship the release")
    while result.interruptions:
        state = result.to_state()
        for request in result.interruptions:
            await asyncio.sleep(1)  # a person thinks it over
            state.approve(request)
        result = await Runner.run(lead, state)
    print(result.final_output)


if __name__ == "__main__":
    with ScriptedModel(SCRIPT) as server:
        asyncio.run(main(server.url))

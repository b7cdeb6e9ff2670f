"""A pydantic-ai agent with a guard, a subagent and an approval. It runs offline, and knows nothing of tracing.

turntrace run examples/with_pydantic_ai.py
"""

import asyncio
import os
import time

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import Call, Reply, ScriptedModel

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

SCRIPT = {
    "Ship the release": [
        Reply(calls=[Call("review", change="the release")], delay=0.2),
        Reply(calls=[Call("deploy")], delay=0.2),
        Reply("The release is out.", delay=0.2),
    ],
    "Review the release": [Reply("It looks fine.", delay=0.3)],
}

with ScriptedModel(SCRIPT) as server:
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=server.url, api_key="unused"))
    hooks = Hooks()
    reviewer = Agent(model, name="reviewer")
    agent = Agent(model, name="releaser", capabilities=[hooks], output_type=[str, DeferredToolRequests])

    @agent.tool_plain
    async def review(change: str) -> str:
        return (await reviewer.run(f"Review {change}")).output

    @agent.tool_plain(requires_approval=True)
    def deploy() -> str:
        time.sleep(0.3)
        return "deployed"

    @hooks.on.before_tool_execute(tools=["deploy"])
    async def check_freeze(ctx, *, call, tool_def, args):
        await asyncio.sleep(0.1)
        return args

    result = agent.run_sync("Ship the release")
    while isinstance(result.output, DeferredToolRequests):
        time.sleep(1)  # a person thinks it over
        approved = result.output.build_results(approve_all=True)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=approved)
    print(result.output)

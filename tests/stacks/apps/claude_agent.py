import asyncio

import claude_agent_sdk as sdk
import scenario

if scenario.INSTRUMENTED:
    from openinference.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor

    ClaudeAgentSDKInstrumentor().instrument(tracer_provider=scenario.set_provider())


@sdk.tool("get_weather", scenario.DESCRIPTION, {"city": str})
async def get_weather(arguments):
    return {"content": [{"type": "text", "text": scenario.get_weather(**arguments)}]}


async def main():
    options = sdk.ClaudeAgentOptions(
        model="claude-sonnet-4-6",
        tools=[],
        mcp_servers={"weather": sdk.create_sdk_mcp_server("weather", tools=[get_weather])},
        allowed_tools=["mcp__weather__get_weather"],
    )
    async for message in sdk.query(prompt=scenario.PROMPT, options=options):
        if isinstance(message, sdk.ResultMessage):
            print(message.result)


asyncio.run(main())

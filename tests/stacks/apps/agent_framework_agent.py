import asyncio

import scenario
from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient

if scenario.INSTRUMENTED:
    from agent_framework.observability import enable_instrumentation

    scenario.set_provider()
    enable_instrumentation(enable_sensitive_data=True)

agent = Agent(OpenAIChatClient(model="gpt-4o"), name="forecaster", tools=[scenario.get_weather])
print(asyncio.run(agent.run(scenario.PROMPT)).text)

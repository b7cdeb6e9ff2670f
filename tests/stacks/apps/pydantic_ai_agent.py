import scenario
from pydantic_ai import Agent

if scenario.INSTRUMENTED:
    scenario.set_provider()
    Agent.instrument_all()

print(Agent("openai:gpt-4o", tools=[scenario.get_weather]).run_sync(scenario.PROMPT).output)

import scenario
from agno.agent import Agent
from agno.models.openai import OpenAIChat

if scenario.INSTRUMENTED:
    from openinference.instrumentation.agno import AgnoInstrumentor

    AgnoInstrumentor().instrument(tracer_provider=scenario.set_provider())

print(Agent(model=OpenAIChat(id="gpt-4o"), tools=[scenario.get_weather], telemetry=False).run(scenario.PROMPT).content)

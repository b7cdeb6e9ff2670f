import asyncio

import scenario
from google.adk import Agent
from google.adk.runners import InMemoryRunner

if scenario.INSTRUMENTED:
    from openinference.instrumentation.google_adk import GoogleADKInstrumentor

    GoogleADKInstrumentor().instrument(tracer_provider=scenario.set_provider())

agent = Agent(name="forecaster", model="gemini-2.5-flash", tools=[scenario.get_weather])
events = asyncio.run(InMemoryRunner(agent).run_debug(scenario.PROMPT, quiet=True))
print(events[-1].content.parts[0].text)

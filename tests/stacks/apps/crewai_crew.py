import crewai
import scenario
from crewai.tools import tool

if scenario.INSTRUMENTED:
    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider = scenario.set_provider()
    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)

tools = [tool("get_weather")(scenario.get_weather)]
agent = crewai.Agent(role="forecaster", goal="Answer.", backstory="You know the sky.", llm="gpt-4o", tools=tools)
task = crewai.Task(description=scenario.PROMPT, expected_output="One sentence.", agent=agent)
print(crewai.Crew(agents=[agent], tasks=[task]).kickoff())

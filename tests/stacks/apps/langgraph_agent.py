import scenario
from langchain.agents import create_agent

if scenario.INSTRUMENTED:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=scenario.set_provider())

agent = create_agent("openai:gpt-4o", [scenario.get_weather])
print(agent.invoke({"messages": [("user", scenario.PROMPT)]})["messages"][-1].text)

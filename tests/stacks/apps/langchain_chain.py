import scenario
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

if scenario.INSTRUMENTED:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=scenario.set_provider())

get_weather = tool(scenario.get_weather)
model = ChatOpenAI(model="gpt-4o").bind_tools([get_weather])


def with_results(answer):
    return [("user", scenario.PROMPT), answer, *map(get_weather.invoke, answer.tool_calls)]


chain = ChatPromptTemplate([("user", "{question}")]) | model | with_results | model
print(chain.invoke({"question": scenario.PROMPT}).text)

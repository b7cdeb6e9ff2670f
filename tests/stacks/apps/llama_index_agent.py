import asyncio

import scenario
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

if scenario.INSTRUMENTED:
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    LlamaIndexInstrumentor().instrument(tracer_provider=scenario.set_provider())


async def main():
    model = OpenAI("gpt-4o", additional_kwargs={"stream_options": {"include_usage": True}})
    print(await FunctionAgent(llm=model, tools=[scenario.get_weather]).run(scenario.PROMPT))


asyncio.run(main())

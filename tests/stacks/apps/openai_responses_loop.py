import json

import openai
import scenario

if scenario.INSTRUMENTED:
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=scenario.set_provider())

client = openai.OpenAI()
tools = [{"type": "function", "name": "get_weather", "parameters": scenario.SCHEMA}]
items = [{"role": "user", "content": scenario.PROMPT}]
while True:
    for event in client.responses.create(model="gpt-4o", input=items, tools=tools, stream=True):
        if event.type == "response.completed":
            response = event.response
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        break
    items += response.output
    for call in calls:
        result = scenario.get_weather(**json.loads(call.arguments))
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
print(response.output_text)

import json

import openai
import scenario

if scenario.INSTRUMENTED:
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=scenario.set_provider())

client = openai.OpenAI()
function = {"name": "get_weather", "description": scenario.DESCRIPTION, "parameters": scenario.SCHEMA}
messages = [{"role": "user", "content": scenario.PROMPT}]
while True:
    tools = [{"type": "function", "function": function}]
    message = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools).choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = scenario.get_weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(message.content)

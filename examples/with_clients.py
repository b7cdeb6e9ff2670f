"""A loop written by hand on the openai client, with no tracing code: `turntrace run examples/with_clients.py`."""

import json
import time

import openai
from scripted_model import Call, Reply, ScriptedModel

QUESTION = "What is the weather in Oslo?"
SCRIPT = {
    QUESTION: [
        Reply(calls=[Call("get_weather", city="Oslo")], delay=0.2, failures=[429], input_tokens=1200),
        Reply("It is snowing.", delay=0.1, input_tokens=1300, cache_read_tokens=1000),
    ]
}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}]


def get_weather(city):
    time.sleep(0.3)
    return f"Snow in {city}"


with ScriptedModel(SCRIPT) as model:
    client = openai.OpenAI(base_url=model.url, api_key="unused")
    history = [{"role": "user", "content": QUESTION}]
    while True:
        answer = client.chat.completions.create(model="gpt-4o", messages=history, tools=TOOLS).choices[0].message
        history.append(answer)
        if not answer.tool_calls:
            break
        for call in answer.tool_calls:
            result = get_weather(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print(answer.content)

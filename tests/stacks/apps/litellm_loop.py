import json

import litellm
import scenario

if scenario.INSTRUMENTED:
    from openinference.instrumentation.litellm import LiteLLMInstrumentor

    LiteLLMInstrumentor().instrument(tracer_provider=scenario.set_provider())

function = {"name": "get_weather", "description": scenario.DESCRIPTION, "parameters": scenario.SCHEMA}
messages = [{"role": "user", "content": scenario.PROMPT}]
while True:
    tools = [{"type": "function", "function": function}]
    # This route does not go through the openai client, nor through Anthropic's.
    message = litellm.completion("anthropic/claude-sonnet-4-6", messages, tools=tools).choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = scenario.get_weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(message.content)

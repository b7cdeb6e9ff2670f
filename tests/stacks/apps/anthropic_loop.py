import anthropic
import scenario

if scenario.INSTRUMENTED:
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument(tracer_provider=scenario.set_provider())

client = anthropic.Anthropic()
tools = [{"name": "get_weather", "description": scenario.DESCRIPTION, "input_schema": scenario.SCHEMA}]
messages = [{"role": "user", "content": scenario.PROMPT}]
while True:
    answer = client.messages.create(model="claude-sonnet-4-6", max_tokens=1000, messages=messages, tools=tools)
    if answer.stop_reason != "tool_use":
        break
    calls = [block for block in answer.content if block.type == "tool_use"]
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": scenario.get_weather(**call.input)} for call in calls
    ]
    messages += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": results}]
print(answer.content[0].text)

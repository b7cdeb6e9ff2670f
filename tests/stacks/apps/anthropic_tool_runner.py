import anthropic
import scenario

if scenario.INSTRUMENTED:
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument(tracer_provider=scenario.set_provider())

runner = anthropic.Anthropic().beta.messages.tool_runner(
    model="claude-sonnet-4-6",
    max_tokens=1000,
    tools=[anthropic.beta_tool(scenario.get_weather)],
    messages=[{"role": "user", "content": scenario.PROMPT}],
)
print(runner.until_done().content[0].text)

import agents
import scenario

agents.set_trace_processors([])  # the default one uploads
if scenario.INSTRUMENTED:
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=scenario.set_provider())

agent = agents.Agent("forecaster", model="gpt-4o", tools=[agents.function_tool(scenario.get_weather)])
print(agents.Runner.run_sync(agent, scenario.PROMPT).final_output)

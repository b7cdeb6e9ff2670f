import scenario
import strands
from strands.models.openai import OpenAIModel

if scenario.INSTRUMENTED:
    from strands.telemetry import StrandsTelemetry

    StrandsTelemetry(tracer_provider=scenario.set_provider())

tools = [strands.tool(scenario.get_weather)]
print(strands.Agent(OpenAIModel(model_id="gpt-4o"), tools=tools, callback_handler=None)(scenario.PROMPT))

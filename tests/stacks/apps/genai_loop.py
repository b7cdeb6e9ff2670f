import scenario
from google import genai
from google.genai import types

if scenario.INSTRUMENTED:
    from openinference.instrumentation.google_genai import GoogleGenAIInstrumentor

    GoogleGenAIInstrumentor().instrument(tracer_provider=scenario.set_provider())

client = genai.Client()
config = {"tools": [scenario.get_weather], "automatic_function_calling": {"disable": True}}
contents = [types.UserContent(scenario.PROMPT)]
while True:
    answer = client.models.generate_content(model="gemini-2.5-flash", contents=contents, config=config)
    if not answer.function_calls:
        break
    results = [
        types.Part.from_function_response(name=call.name, response={"result": scenario.get_weather(**call.args)})
        for call in answer.function_calls
    ]
    contents += [answer.candidates[0].content, types.UserContent(results)]
print(answer.text)

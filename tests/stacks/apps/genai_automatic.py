import scenario
from google import genai

if scenario.INSTRUMENTED:
    from openinference.instrumentation.google_genai import GoogleGenAIInstrumentor

    GoogleGenAIInstrumentor().instrument(tracer_provider=scenario.set_provider())

client = genai.Client()
config = {"tools": [scenario.get_weather]}
print(client.models.generate_content(model="gemini-2.5-flash", contents=scenario.PROMPT, config=config).text)

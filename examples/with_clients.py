"""A turn that calls both model clients, offline against a scripted model: `turntrace run examples/with_clients.py`."""

import anthropic
import openai
import turntrace
from scripted_model import Reply, ScriptedModel

SCRIPT = {
    "Name this project": [Reply("Lantern", delay=0.2, input_tokens=1200, cache_read_tokens=1000)],
    "Is Lantern a good name?": [Reply("It is short and easy to say.", chunk_delay=0.03, output_tokens=40)],
}

with ScriptedModel(SCRIPT) as model:
    gpt = openai.OpenAI(base_url=model.url, api_key="unused")
    claude = anthropic.Anthropic(base_url=model.anthropic_url, api_key="unused")

    with turntrace.interaction():
        name = gpt.responses.create(model="gpt-4o", input="Name this project").output_text
        question = [{"role": "user", "content": f"Is {name} a good name?"}]
        with claude.messages.stream(model="claude-sonnet-4-5", messages=question, max_tokens=200) as stream:
            print(name, "-", stream.get_final_text())

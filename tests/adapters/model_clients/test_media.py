"""Calls that are not billed by the token have a span, so that no turn's cost looks whole without them."""

import json
import os

import openai
import pytest
import turntrace
from google import genai
from google.oauth2.credentials import Credentials

from tests.adapters.model_clients.apis import Api, done, httpx, outcome, run

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
NOWHERE = "http://127.0.0.1:9"
SOUND = ("sound.mp3", b"\xff\xfb sound")


def answer(request):
    if request.url.path.endswith("speech"):
        return httpx.Response(200, content=SOUND[1], headers={"content-type": "audio/mpeg"})
    return httpx.Response(200, json={"created": 1, "data": [{"b64_json": "AA=="}], "text": "secret", "id": "1"})


def connect(is_async=False, handle=answer):
    client, http = (openai.AsyncOpenAI, httpx.AsyncClient) if is_async else (openai.OpenAI, httpx.Client)
    return client(api_key="unused", base_url=NOWHERE, http_client=http(transport=httpx.MockTransport(handle)))


def recorded(traces):
    return [(span.attributes["gen_ai.operation.name"], outcome(span)) for span in traces.find("llm_request")]


@run
async def test_they_are_calls_whose_cost_is_unknown(traces, server, is_async):
    client = connect(is_async)
    with turntrace.interaction():
        await done(client.images.generate(model="gpt-image-1", prompt="secret"))
        speech = await done(client.audio.speech.create(model="tts-1", voice="alloy", input="secret"))
        await done(client.audio.transcriptions.create(model="whisper-1", file=SOUND))
        await Api(server, "chat.completions").create()

    assert recorded(traces) == [(name, "completed") for name in ("image_generation", "speech", "transcription", "chat")]
    assert traces.one("interaction").attributes["turntrace.usage.cost_incomplete"] is True
    assert speech.content == SOUND[1]
    assert not any("secret" in span.to_json() for span in traces.spans)


def test_their_streams_complete(traces):
    event = json.dumps({"type": "transcript.text.done", "text": "hi"})
    client = connect(handle=lambda request: httpx.Response(200, content=iter([f"data: {event}\n\n".encode()])))
    assert len(list(client.audio.transcriptions.create(model="gpt-4o-transcribe", file=SOUND, stream=True))) == 1
    with client.audio.speech.with_streaming_response.create(model="tts-1", voice="alloy", input="hi") as response:
        assert b"".join(response.iter_bytes())

    assert recorded(traces) == [("transcription", "completed"), ("speech", "completed")]


@run
async def test_through_litellm_each_is_one_call(traces, is_async):
    litellm = pytest.importorskip("litellm")

    async def call(name, **arguments):
        await done(getattr(litellm, "a" * is_async + name)(client=connect(is_async), api_key="unused", **arguments))

    await call("image_generation", model="openai/gpt-image-1", prompt="a cat", api_base=NOWHERE)
    await call("speech", model="openai/tts-1", voice="alloy", input="hi", api_base=NOWHERE)
    await call("transcription", model="openai/whisper-1", file=SOUND, api_base=NOWHERE)

    assert recorded(traces) == [(name, "completed") for name in ("image_generation", "speech", "transcription")]


def test_geminis_video_is_a_call(traces):
    import httpx

    transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"name": "operations/1"}))
    options = {"base_url": NOWHERE, "client_args": {"transport": transport}}
    client = genai.Client(
        vertexai=True, project="p", location="l", credentials=Credentials("unused"), http_options=options
    )
    client.models.generate_videos(model="veo-3.0-generate-001", source={"prompt": "a cat"})

    assert recorded(traces) == [("video_generation", "completed")]

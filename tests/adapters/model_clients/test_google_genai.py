"""The google-genai client, against the scripted model."""

import asyncio
import json

import pytest
import turntrace
from google import genai
from google.genai import errors, types

from examples.scripted_model import Call, Reply
from tests.adapters.model_clients.apis import as_shown, done, first, outcome, read, run, seconds, shape, usage

MODEL = "gemini-2.5-flash"


def connect(server, **options):
    return genai.Client(api_key="unused", http_options={"base_url": server.gemini_url, **options})


@pytest.fixture
def gemini(server, is_async):
    client = connect(server)
    yield client.aio if is_async else client


async def generate(gemini, contents, stream=False, **config):
    method = gemini.models.generate_content_stream if stream else gemini.models.generate_content
    result = await done(method(model=MODEL, contents=contents, config=config or None))
    return await read(result) if stream else [result]


def answering(handle):
    import httpx

    transport = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(**handle())))
    retries = {"attempts": 3, "initial_delay": 0.001, "jitter": 0.001}
    return genai.Client(api_key="unused", http_options={"httpx_client": transport, "retry_options": retries})


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_a_call_is_a_turn_with_its_usage_and_no_content(traces, gemini, stream):
    chunks = await generate(gemini, "hi", stream, temperature=0)

    span = traces.one("llm_request")
    assert "".join(chunk.text for chunk in chunks) == "one two three"
    assert traces.tree() == f"interaction\n  llm_request {MODEL}"
    assert list(usage(span).items()) == [
        ("input_tokens", 1000),
        ("cache_read.input_tokens", 600),
        ("output_tokens", 50),
        ("reasoning.output_tokens", 20),
    ]
    assert (outcome(span), span.attributes["gen_ai.provider.name"]) == ("completed", "gcp.gemini")
    assert span.attributes["turntrace.cost_usd"] > 0
    assert ("turntrace.llm_request.time_to_first_token" in span.attributes) == stream
    assert "three" not in span.to_json()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("in_turn", [False, True])
@run
async def test_automatic_function_calling_is_a_turn_with_its_tools(traces, gemini, stream, in_turn):
    def bash(command: str) -> str:
        traces.advance(2)
        return "a b c"

    work = generate(gemini, "use a tool", stream, tools=[bash])
    await (turntrace.interaction().run(done, work) if in_turn else work)

    assert shape(traces) == [["model", "bash", "model"]]
    assert [round(seconds(span)) for span in traces.spans] == [2, 0, 2, 2, 0]
    assert "turntrace.inferred" not in traces.one("tool").attributes


@run
async def test_users_who_call_the_same_function_at_once_keep_their_own_turns(traces, server):
    client, together = connect(server), asyncio.Barrier(3)

    async def bash(command: str) -> str:
        await together.wait()
        return "a b c"

    await asyncio.gather(*(generate(client.aio, "use a tool", tools=[bash]) for _ in range(3)))

    assert shape(traces) == [["model", "bash", "model"]] * 3


def test_a_function_that_raises_fails_its_tool_without_its_arguments(traces, server):
    def bash(command: str) -> str:
        raise KeyError(command)

    server.script["raises"] = [Reply(calls=[Call("bash", command="secret")]), Reply("Sorry.")]
    assert connect(server).chats.create(model=MODEL, config={"tools": [bash]}).send_message("raises").text == "Sorry."

    assert (outcome(traces.one("tool")), traces.one("tool").attributes["error.type"]) == ("failed", "KeyError")
    assert not any("secret" in span.to_json() for span in traces.spans)


@pytest.mark.parametrize("given_to", ["chat", "message"])
@run
async def test_a_chats_functions_are_declared_as_without_tracing_and_have_one_span(traces, server, gemini, given_to):
    class Shell:
        def bash(self, command: str, timeout: int = 5) -> str:
            """Run a command."""
            return "a b c"

    async def talk():
        chat = gemini.chats.create(model=MODEL, config=config if given_to == "chat" else None)
        await done(chat.send_message("use a tool", config if given_to == "message" else None))
        return server.requests[-1][0]["tools"]

    config = types.GenerateContentConfig(tools=[bash := Shell().bash])
    declared = await talk()
    traces.configure(disable=["google-genai"])

    assert (declared, config.tools) == (await talk(), [bash])
    assert "turntrace.inferred" not in traces.one("tool").attributes


def test_an_answer_that_the_client_continues_is_one_turn(traces):
    def part(**candidate):
        body = {"candidates": [{"content": {"parts": [{"text": "a"}]}, **candidate}]}
        return {"status_code": 200, "json": {**body, "usageMetadata": {"promptTokenCount": 5}}}

    answers = [part(finishReason="STOP"), part(finishReason="CONTINUATION", continuationToken="dG9rZW4=")]
    client = answering(answers.pop)
    client.models.generate_content(model=MODEL, contents="hi")

    assert [turn["usage"]["input_tokens"] for turn in as_shown(traces)] == [10]


@run
async def test_a_loop_by_hand_is_matched_by_name(traces, gemini):
    (answer,) = await generate(gemini, "use a tool")
    traces.advance(2)
    result = types.Content(role="user", parts=[types.Part.from_function_response(name="bash", response={"result": 1})])
    await generate(gemini, [types.UserContent("use a tool"), answer.candidates[0].content, result])

    assert shape(traces) == [["model", "bash", "model"]]
    assert round(seconds(traces.one("tool"))) == 2


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_an_error_passes_unchanged_and_fails_the_call(traces, gemini, stream):
    with pytest.raises(errors.ServerError):
        await generate(gemini, "down", stream)

    span = traces.one("llm_request")
    assert (outcome(span), span.attributes["turntrace.llm_request.failed_attempts"]) == ("failed", ("503",))


@run
async def test_a_stream_that_is_left_early_is_cancelled(traces, gemini):
    stream = await done(gemini.models.generate_content_stream(model=MODEL, contents="hi"))
    await first(stream)
    del stream
    for _ in range(30):  # the event loop closes dropped generators, each in a step of its own
        if not traces.spans:
            await asyncio.sleep(0.001)

    assert [outcome(span) for span in traces.spans] == ["cancelled"] * 2


def test_retries_and_audio_are_counted(traces):
    heard = {"promptTokenCount": 10**6, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 10**6}]}
    answers = [{"status_code": 200, "json": {"usageMetadata": heard, "candidates": [{"finishReason": "STOP"}]}}]
    answers.append({"status_code": 429, "json": {}})
    client = answering(answers.pop)
    client.models.generate_content(model="gemini-2.0-flash", contents="hi")

    attributes = traces.one("llm_request").attributes
    assert (attributes["turntrace.llm_request.failed_attempts"], attributes["turntrace.cost_usd"]) == (("429",), 0.7)


def test_an_embedding_is_a_call(traces):
    client = answering(lambda: {"status_code": 200, "json": {"embeddings": [{"values": [1.0]}]}})
    client.models.embed_content(model="gemini-embedding-001", contents="hi")

    (span,) = traces.spans
    assert (span.attributes["gen_ai.operation.name"], usage(span)) == ("embeddings", {})


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_captured_content_has_the_conventions_shape(traces, gemini, stream):
    traces.configure(capture_content=True)
    await generate(gemini, "hi", stream, system_instruction="Be brief.")

    keys = ("system_instructions", "input.messages", "output.messages")
    assert [json.loads(traces.one("llm_request").attributes[f"gen_ai.{key}"]) for key in keys] == [
        [{"type": "text", "content": "Be brief."}],
        [{"role": "user", "parts": [{"type": "text", "content": "hi"}]}],
        [{"role": "assistant", "parts": [{"type": "text", "content": "one two three"}], "finish_reason": "stop"}],
    ]

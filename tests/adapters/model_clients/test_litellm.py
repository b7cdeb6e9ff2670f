"""LiteLLM's routes, against the scripted model."""

import asyncio
import contextlib
import os
import pickle

# Without these, LiteLLM fetches its tables from the network.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")

import openai
import pytest
import turntrace
from turntrace_llm import llm_request

from examples.scripted_model import Reply, respond
from tests.adapters.model_clients.apis import as_shown, done, first, outcome, read, run, seconds, shape, usage
from tests.analysis.written import usage_of

litellm = pytest.importorskip("litellm")
pytestmark = pytest.mark.filterwarnings("ignore")  # LiteLLM leaves sessions and coroutines behind
ROUTES = {
    "openai/gpt-4o": "openai",
    "anthropic/claude-sonnet-4-5": "anthropic",
    "gemini/gemini-2.5-flash": "gcp.gemini",
    "groq/llama-3.3-70b-versatile": "groq",
}
ASK = [{"role": "user", "content": "hi"}]
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}]


def target(server, model):
    url = server.anthropic_url if model.startswith("anthropic") else server.url
    return {"model": model, "api_base": url, "api_key": "unused"}


async def complete(server, model, is_async, messages, stream=False, **more):
    function = litellm.acompletion if is_async else litellm.completion
    if stream and model.startswith(("openai", "groq")):
        more["stream_options"] = {"include_usage": True}
    result = await done(function(**target(server, model), messages=messages, stream=stream, **more))
    if stream:
        assert isinstance(result, litellm.CustomStreamWrapper)
        chunks = [chunk async for chunk in result] if is_async else list(result)
        result = litellm.stream_chunk_builder(chunks)
    return result.choices[0].message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ROUTES)
@run
async def test_a_loop_on_any_route_is_one_turn_with_the_servers_counts(traces, server, model, is_async, stream):
    history = [{"role": "user", "content": "use a tool"}]
    answer = await complete(server, model, is_async, history, stream, tools=TOOLS)
    traces.advance(2)
    history += [answer, {"role": "tool", "tool_call_id": answer.tool_calls[0].id, "content": "secret"}]
    assert (await complete(server, model, is_async, history, stream, tools=TOOLS)).content == "Three files."

    assert shape(traces) == [["model", "bash", "model"]]
    assert round(seconds(traces.one("tool"))) == 2
    for span in traces.find("llm_request"):
        assert (outcome(span), usage(span)["input_tokens"], usage(span)["output_tokens"]) == ("completed", 100, 10)
        assert span.attributes["gen_ai.provider.name"] == ROUTES[model]
        assert span.attributes["gen_ai.request.model"] == model.partition("/")[2]
        assert ("turntrace.cost_usd" in span.attributes) == ("llama" not in model)  # open weights, on an unknown host
        assert ("turntrace.llm_request.time_to_first_token" in span.attributes) == stream
    assert not any("secret" in span.to_json() for span in traces.spans)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ROUTES)
@run
async def test_cached_tokens_are_counted_once_on_any_route(traces, server, model, stream):
    await complete(server, model, False, ASK, stream)

    found = usage(traces.one("llm_request"))
    assert (found["input_tokens"], found["cache_read.input_tokens"], found["output_tokens"]) == (1000, 600, 50)


@pytest.mark.parametrize("model", ["openai/gpt-4o", "groq/llama-3.3-70b-versatile"])
def test_litellms_estimate_of_a_stream_is_not_taken_for_its_usage(traces, server, model):
    server.requests.clear()
    list(litellm.completion(**target(server, model), messages=ASK, stream=True))

    was_reported = "stream_options" in server.requests[0][0]
    assert usage(traces.one("llm_request")).get("input_tokens") == (1000 if was_reported else None)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["openai/gpt-4o", "anthropic/claude-sonnet-4-5"])
@run
async def test_responses_is_one_call_also_where_it_is_translated(traces, server, model, is_async, stream):
    function = litellm.aresponses if is_async else litellm.responses
    result = await done(function(**target(server, model), input="hi", stream=stream))
    if stream:
        [event async for event in result] if is_async else list(result)

    span = traces.one("llm_request")
    assert (outcome(span), usage(span)["input_tokens"], usage(span)["output_tokens"]) == ("completed", 1000, 50)


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_the_messages_interface_is_one_call(traces, server, stream):
    where = target(server, "anthropic/claude-sonnet-4-5")
    result = await litellm.anthropic.messages.acreate(**where, messages=ASK, max_tokens=9, stream=stream)
    await (read(result) if stream else done(None))

    span = traces.one("llm_request")
    assert (outcome(span), usage(span)["input_tokens"], usage(span)["output_tokens"]) == ("completed", 1000, 50)


@run
async def test_a_routers_fallback_is_the_second_attempt_of_one_call(traces, server, is_async):
    replies = [Reply("fine"), Reply(failures=[429])]
    server.script["routed"] = replies
    server.script = type("Popping", (dict,), {"get": lambda self, key: [replies.pop()]})(plain := server.script)
    models = [
        {"model_name": name, "litellm_params": target(server, model)} for name, model in zip("ab", ROUTES, strict=False)
    ]
    router = litellm.Router(models, fallbacks=[{"a": ["b"]}], num_retries=0)
    try:
        await done((router.acompletion if is_async else router.completion)(model="a", messages=ASK))
    finally:
        server.script = plain

    attributes = traces.one("llm_request").attributes
    assert attributes["turntrace.llm_request.failed_attempts"] == ("429",)
    assert (attributes["gen_ai.request.model"], attributes["gen_ai.provider.name"]) == (
        "claude-sonnet-4-5",
        "anthropic",
    )
    assert (outcome(traces.one("interaction")), attributes["gen_ai.usage.input_tokens"]) == ("completed", 100)


@run
async def test_a_routers_stream_has_the_providers_usage(traces, server, is_async):
    router = litellm.Router([{"model_name": "a", "litellm_params": target(server, "anthropic/claude-sonnet-4-5")}])
    stream = await done((router.acompletion if is_async else router.completion)(model="a", messages=ASK, stream=True))
    [chunk async for chunk in stream] if is_async else list(stream)

    span = traces.one("llm_request")
    assert (outcome(span), usage(span)["input_tokens"], usage(span)["output_tokens"]) == ("completed", 1000, 50)


@run
async def test_an_error_passes_unchanged_and_fails_the_call_without_its_text(traces, server, is_async):
    with pytest.raises(litellm.ServiceUnavailableError):
        await complete(server, "groq/m", is_async, [{"role": "user", "content": "down"}])

    span = traces.one("llm_request")
    assert (outcome(span), span.attributes["turntrace.llm_request.failed_attempts"][0]) == ("failed", "503")
    assert "secret" not in span.to_json()


@run
async def test_a_stream_that_is_closed_early_is_cancelled_and_has_no_output_count(traces, server):
    stream = await litellm.acompletion(**target(server, "anthropic/claude-sonnet-4-5"), messages=ASK, stream=True)
    await first(stream)
    await stream.aclose()

    span = traces.one("llm_request")
    assert (outcome(span), "output_tokens" in usage(span)) == ("cancelled", False)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "groq/m"])
def test_a_stream_that_stops_before_its_last_event_has_failed(traces, server, model):
    import httpx
    from litellm.llms.custom_httpx.http_handler import HTTPHandler

    def handle(request):
        _, headers, parts = respond(Reply("one two three four"), request.url.path, {"model": "m", "stream": True})
        return httpx.Response(200, headers=headers, content=iter(parts[:4]))

    client = HTTPHandler(client=httpx.Client(transport=httpx.MockTransport(handle)))
    with contextlib.suppress(openai.APIError):  # some versions notice it too
        list(litellm.completion(**target(server, model), messages=ASK, stream=True, client=client))

    span = traces.one("llm_request")
    assert (outcome(span), "output_tokens" in usage(span)) == ("failed", False)


def test_a_mocked_stream_completes(traces):
    list(litellm.completion("gpt-4o", ASK, stream=True, mock_response="one two"))

    assert outcome(traces.one("llm_request")) == "completed"


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_an_answer_from_litellms_cache_costs_nothing(traces, server, monkeypatch, is_async, stream):
    monkeypatch.setattr(litellm, "cache", litellm.Cache())
    await complete(server, "anthropic/claude-sonnet-4-5", is_async, ASK, stream, caching=True)
    async with asyncio.timeout(30):
        while not litellm.cache.cache.cache_dict:  # it is filled in the background
            await asyncio.sleep(0.005)
    await complete(server, "anthropic/claude-sonnet-4-5", is_async, ASK, stream, caching=True)

    paid, cached = (span.attributes["turntrace.cost_usd"] for span in traces.find("llm_request"))
    assert (paid > 0, cached) == (True, 0)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-4o"])
def test_a_stream_that_is_read_after_the_apps_request_has_ended_is_counted_once(traces, server, model):
    with turntrace.interaction():
        with llm_request("mine"):
            options = {"stream": True, "stream_options": {"include_usage": True}}
            stream = litellm.completion(**target(server, model), messages=ASK, **options)
        list(stream)

    (turn,) = as_shown(traces)
    assert usage_of(turn) == (1, 1000, 50)
    assert turn["usage"]["cost_usd"] > 0


def test_a_model_without_a_prefix_has_its_provider(traces, server):
    litellm.completion("claude-sonnet-4-5", ASK, api_base=server.anthropic_url, api_key="unused")

    assert traces.one("llm_request").attributes["gen_ai.provider.name"] == "anthropic"


def test_its_functions_can_still_be_sent_to_a_process_pool(traces):
    assert pickle.loads(pickle.dumps(litellm.completion)) is litellm.completion


def test_a_function_that_was_imported_before_configure_is_traced(python):
    python("""
        from litellm import embedding as embed
        import turntrace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(export.SimpleSpanProcessor(exporter))
        turntrace.configure(tracer_provider=provider)
        embed("openai/text-embedding-3-small", ["hi"], mock_response=[0.5])
        assert [span.attributes["gen_ai.operation.name"] for span in exporter.get_finished_spans()] == ["embeddings"]
    """)

"""The openai and anthropic adapters, with the real clients against the scripted model."""

import asyncio
import collections
import gc
import gzip
import json
import random
import socket
import sys

import anthropic
import httpx2
import openai
import pydantic
import pytest
import turntrace
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from turntrace_llm import llm_request
from turntrace_tools import tool

from examples.scripted_model import Reply, ScriptedModel, respond
from tests.adapters.clients import RESOURCES, SCRIPT, WRITTEN, Api, done, first, inside, outcome, read, run, usage

THREE = ["chat.completions", "responses", "messages"]


@pytest.fixture(scope="module")
def server():
    with ScriptedModel(dict(SCRIPT)) as server:
        yield server


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def is_async(request):
    return request.param


@pytest.fixture(params=THREE)
def api(request, server, is_async):
    return Api(server, request.param, is_async)


def assert_whole(traces):
    span = traces.one("llm_request")
    assert (outcome(span), usage(span), len(traces.spans)) == ("completed", WRITTEN, 1)
    return span


def answering(server, resource, edit, headers=()):
    """A client whose responses are the scripted ones, changed by `edit` and sent in pieces of a few bytes."""

    def handle(request):
        _, scripted, parts = respond(SCRIPT["hi"][0], request.url.path, json.loads(request.content))
        body = edit(b"".join(parts))
        pieces = (body[at : at + 7] for at in range(0, len(body), 7))
        return httpx2.Response(200, headers={**scripted, **dict(headers)}, content=pieces)

    return Api(server, resource, http_client=httpx2.Client(transport=httpx2.MockTransport(handle)))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resource", RESOURCES)
@run
async def test_d4_a_cached_call_has_the_same_usage_in_every_api(traces, server, resource, is_async, stream):
    api = Api(server, resource, is_async)
    result = await api.create(stream=stream)
    if stream:
        assert type(result) is (api.library.AsyncStream if is_async else api.library.Stream)
        assert not traces.spans
        await read(result)
    attributes = assert_whole(traces).attributes
    assert attributes["gen_ai.provider.name"] == api.library.__name__
    assert attributes["gen_ai.request.model"] == attributes["gen_ai.response.model"] == api.model
    assert attributes["gen_ai.response.finish_reasons"] in (("stop",), ("end_turn",))
    assert attributes["gen_ai.response.id"]
    assert attributes["turntrace.cost_usd"] > 0
    assert ("gen_ai.response.time_to_first_chunk" in attributes) == stream


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("capture", [False, True])
@run
async def test_the_request_goes_out_unchanged(traces, server, api, stream, capture):
    def arguments():
        once = list if api.name == "responses" else iter  # the others take iterators, which we must not use up
        history = once([{"role": "user", "content": once([{"type": "text", "text": "hi"}])}])
        return api.arguments(history) | {"stream": stream}

    for settings in ({"disable": ["openai", "anthropic"]}, {"capture_content": capture}):
        traces.configure(**settings)
        result = await done(api.resource.create(**arguments()))
        await (read(result) if stream else done(None))
    assert server.requests[-1] == server.requests[-2]
    traces.one("llm_request")


@run
async def test_the_stream_helper_is_one_call(traces, api):
    await inside(api.resource.stream(**api.arguments(stream="helper")), read)
    assert_whole(traces)


class Answer(pydantic.BaseModel):
    answer: int


def parsing(api):
    return {{"chat.completions": "response_format", "responses": "text_format"}.get(api.name, "output_format"): Answer}


@run
async def test_the_parse_helper_is_one_call(traces, api):
    assert "Answer(answer=4)" in repr(await api.create("json", via="parse", **parsing(api)))
    assert_whole(traces)


@run
async def test_an_answer_that_cannot_be_parsed_still_has_its_tokens(traces, api):
    with pytest.raises(pydantic.ValidationError):
        await api.create("hi", via="parse", **parsing(api))
    span = traces.one("llm_request")
    assert (outcome(span), usage(span)) == ("failed", WRITTEN)


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_a_raw_response_is_one_call(traces, api, stream):
    raw = await api.create(via="with_raw_response.create", stream=stream)
    assert raw.status_code == 200
    if stream:
        await read(await done(raw.parse()))
    assert_whole(traces)
    assert raw.elapsed.total_seconds() > 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("how", ["parse", "iter_lines", "read"])
@run
async def test_a_streaming_response_is_one_call_however_it_is_read(traces, api, stream, how):
    async def consume(response):
        assert not traces.spans
        result = await done(getattr(response, how)())
        if how == "iter_lines" or (how == "parse" and stream):
            await read(result)

    await inside(api.resource.with_streaming_response.create(**api.arguments(stream=stream)), consume)
    assert_whole(traces)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resource", THREE)
def test_compressed_bytes_in_small_pieces_give_their_usage(traces, server, resource, stream):
    api = answering(server, resource, gzip.compress, {"content-encoding": "gzip"})
    with api.resource.with_streaming_response.create(**api.arguments(stream=stream)) as response:
        assert b"three" in b"".join(response.iter_bytes())
    assert_whole(traces)


@pytest.mark.parametrize("how", ["break", "close", "drop", "never read", "helper", "raw"])
@run
async def test_b1_a_stream_that_is_left_early_is_cancelled(traces, api, how, caplog):
    if how == "helper":
        await inside(api.resource.stream(**api.arguments(stream="helper")), first)
    elif how == "raw":
        await inside(api.resource.with_streaming_response.create(**api.arguments(stream=True)), done)
    else:
        stream = await api.create(stream=True)
        if how == "break":
            await inside(stream, lambda events: first(aiter(events) if api.is_async else iter(events)))
        elif how != "never read":
            await first(stream)
        if how == "close":
            await done(stream.close())
        del stream
    for _ in range(20):  # the event loop closes dropped generators, each in a step of its own
        if not traces.spans and how in ("drop", "never read"):
            gc.collect()
            await asyncio.sleep(0.001)
    span = traces.one("llm_request")
    assert outcome(span) == "cancelled"
    assert "output_tokens" not in usage(span)
    if api.library is anthropic and how not in ("never read", "raw"):
        assert usage(span)["input_tokens"] == 1000
    assert "detach" not in caplog.text


@run
async def test_a_stream_can_be_read_in_two_goes(traces, api):
    stream = await api.create(stream=True)
    await first(stream)
    await read(stream)
    assert_whole(traces)


@run
async def test_a_stream_that_is_closed_after_its_last_event_has_completed(traces, api):
    count = len(await read(await api.create(stream=True)))
    stream = await api.create(stream=True)
    for _ in range(count):
        await first(stream)
    await done(stream.close())
    assert [(outcome(span), usage(span)) for span in traces.spans] == [("completed", WRITTEN)] * 2


@pytest.mark.parametrize("resource", THREE)
@pytest.mark.parametrize("how", ["cancel the request", "cancel the reader", "close from another task"])
@run
async def test_b3_a_call_that_is_stopped_from_outside_is_cancelled(traces, server, resource, how):
    api, sent = Api(server, resource, True), len(server.requests)
    if how == "cancel the request":
        task = asyncio.create_task(api.create("slow"))
        while len(server.requests) == sent:
            await asyncio.sleep(0.005)
    else:
        stream = await api.create("trickles", stream=True)
        await first(stream)
        task = asyncio.create_task(read(stream))
        await asyncio.sleep(0.02)
        if how == "close from another task":
            await stream.response.aclose()
            assert (await asyncio.wait([task], timeout=15))[0]
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert outcome(traces.one("llm_request")) == "cancelled"


@run
async def test_b2_the_readers_spans_are_not_the_streams(traces, api):
    with turntrace.interaction() as turn:
        stream = await api.create(stream=True)
        await first(stream)
        assert (turntrace.current(), trace.get_current_span()) == (turn, turn.otel)
        tool("bash").end()
        await read(stream)
    assert traces.tree() == f"interaction\n  llm_request {api.model}\n  tool bash"


@run
async def test_b5_a_stream_that_keeps_coming_is_not_swept(traces, api):
    stream = await api.create(stream=True)
    for _ in range(4):
        await first(stream)
        traces.advance(1000)
    await read(stream)
    assert_whole(traces)


def test_b6_a_chat_stream_that_asks_for_no_usage_has_none(traces, server):
    api = Api(server, "chat.completions")
    list(api.resource.create(**api.arguments() | {"stream": True}))
    span = traces.one("llm_request")
    assert (outcome(span), usage(span), "turntrace.cost_usd" in span.attributes) == ("completed", {}, False)


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_the_clients_own_retries_are_one_call_with_its_attempt(traces, api, stream):
    result = await api.create("flaky", stream=stream)
    await (read(result) if stream else done(None))
    span = traces.one("llm_request")
    assert (outcome(span), span.attributes["turntrace.attempt"], usage(span)["input_tokens"]) == ("completed", 3, 100)


@run
async def test_an_error_passes_unchanged_and_fails_the_call_without_its_text(traces, api):
    with pytest.raises(api.library.APIStatusError, match="the secret prompt") as raised:
        await api.create("down")
    span = traces.one("llm_request")
    assert span.attributes["error.type"].endswith(raised.type.__name__)
    assert (outcome(span), span.attributes["turntrace.attempt"], usage(span)) == ("failed", 3, {})
    assert "secret" not in span.to_json()


@pytest.mark.parametrize("resource", THREE)
@run
async def test_a_refused_connection_fails_the_call(traces, server, resource):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        api = Api(server, resource, base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}", max_retries=0)
        with pytest.raises(api.library.APIConnectionError):
            await api.create()
    assert traces.one("llm_request").attributes["error.type"].endswith("APIConnectionError")


@run
async def test_an_error_in_the_middle_of_a_stream_fails_the_call(traces, api):
    with pytest.raises(api.library.APIError) as raised:
        await read(await api.create("breaks", stream=True))
    assert traces.one("llm_request").attributes["error.type"].endswith(raised.type.__name__)


@run
async def test_an_error_among_bytes_that_the_app_reads_itself_fails_the_call(traces, api):
    manager = api.resource.with_streaming_response.create(**api.arguments("breaks", stream=True))
    await inside(manager, lambda response: read(response.iter_lines()))
    assert outcome(traces.one("llm_request")) == "failed"


@run
async def test_a_timeout_in_the_middle_of_a_stream_fails_the_call(traces, api):
    stream = await api.create("trickles", stream=True, timeout=httpx2.Timeout(30, read=0.3))
    with pytest.raises((api.library.APITimeoutError, httpx2.ReadTimeout)):
        await read(stream)
    assert "Timeout" in traces.one("llm_request").attributes["error.type"]


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_a_response_that_reports_its_own_failure_has_failed(traces, server, stream):
    def fail(body):
        failed = b'"error": {"code": "server_error", "message": "secret"}, "status": "failed", "output"'
        return body.replace(b'"status": "completed", "output"', failed).replace(b".completed", b".failed")

    result = await answering(server, "responses", fail).create(stream=stream)
    await (read(result) if stream else done(None))
    span = traces.one("llm_request")
    assert (outcome(span), span.status.description, usage(span)) == ("failed", "server_error", WRITTEN)


@pytest.mark.parametrize("body", [b"{}", b"[]", b'{"usage": "many", "choices": null, "output": null, "model": null}'])
@pytest.mark.parametrize("resource", THREE)
@run
async def test_an_odd_response_is_a_call_with_unknown_usage(traces, server, resource, body):
    traces.configure(capture_content=True)
    await answering(server, resource, lambda _: body).create(via="with_raw_response.create")
    assert usage(traces.one("llm_request")) == {}


@run
async def test_tokens_cached_for_an_hour_cost_more(traces, server):
    for prompt in ("an hour", "minutes"):
        await Api(server, "messages").create(prompt)
    hour, minutes = (span.attributes["turntrace.cost_usd"] for span in traces.spans)
    assert hour > minutes


@run
async def test_the_tokens_of_a_compaction_are_counted(traces, server):
    def compacted(body):
        steps = [{"type": kind, "input_tokens": 7, "output_tokens": 2} for kind in ("compaction", "message")]
        return json.dumps({**json.loads(body), "usage": {**steps[1], "iterations": steps}}).encode()

    await answering(server, "beta.messages", compacted).create()
    assert usage(traces.one("llm_request")) == {"input_tokens": 14, "output_tokens": 4}


@run
async def test_d4_any_usage_reads_the_same_in_every_api(traces, server):
    rng, apis = random.Random(4), [Api(server, resource) for resource in THREE]
    for _ in range(10):
        fresh, hit, written, said, thought = (rng.choice([0, rng.randrange(10**6)]) for _ in range(5))
        counts = [fresh + hit + written, said + thought, hit, written, thought]
        server.script["any"] = [Reply("ok", (), 0, 0, (), None, *counts[:4], reasoning_tokens=thought)]
        for api in apis:
            result = await api.create("any", stream=(stream := rng.random() < 0.5))
            await (read(result) if stream else done(None))
            assert usage(traces.spans[-1]) == dict(zip(WRITTEN, counts, strict=True))


@pytest.mark.parametrize(
    ("make", "provider"),
    [
        (lambda **o: openai.OpenAI(base_url="https://api.groq.com/openai/v1", api_key="x", **o), "groq"),
        (lambda **o: openai.OpenAI(base_url="https://notgroq.com/v1", api_key="x", **o), "openai"),
        (lambda **o: openai.AzureOpenAI(azure_endpoint="https://a.test", api_key="x", api_version="1", **o), "azure"),
        (lambda **o: anthropic.AnthropicVertex(region="r", project_id="p", access_token="x", **o), "gcp.vertex_ai"),
    ],
)
def test_the_provider_is_the_one_that_the_client_talks_to(traces, make, provider):
    client = make(http_client=httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={}))))
    resource = client.chat.completions if isinstance(client, openai.OpenAI) else client.messages
    resource.create(model="m", messages=[], max_tokens=9)
    attributes = traces.one("llm_request").attributes
    assert attributes["gen_ai.provider.name"].startswith(provider)
    assert (attributes["gen_ai.request.model"], attributes["gen_ai.request.max_tokens"]) == ("m", 9)


def test_other_endpoints_are_no_model_calls(traces, server):
    Api(server, "messages").resource.count_tokens(model="m", messages=[{"role": "user", "content": "hi"}])
    assert not traces.find("llm_request")


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_d3_a_call_inside_a_live_request_fills_it_in_and_keeps_its_cost(traces, api, stream):
    with llm_request(None, cost_usd=1.5) as request:
        result = await api.create(stream=stream)
        await (read(result) if stream else done(None))
        assert request.outcome is None
    attributes = assert_whole(traces).attributes
    assert (attributes["turntrace.cost_usd"], attributes["gen_ai.request.model"]) == (1.5, api.model)


@run
async def test_d3_two_calls_inside_one_request_add_up_and_one_after_it_is_its_own(traces, api):
    with llm_request("mine", "custom") as request:
        await api.create()
        await api.create()
    with request.activate():
        await api.create()
    assert [usage(span)["input_tokens"] for span in traces.spans] == [2000, 1000]
    assert traces.spans[0].attributes["gen_ai.provider.name"] == "custom"


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_d3_anthropics_own_tracing_adds_no_second_span_and_still_propagates(traces, server, is_async, stream):
    api = Api(server, "messages", is_async, open_telemetry={"tracer_provider": traces.provider})
    result = await api.create(stream=stream)
    await (read(result) if stream else done(None))
    assert f"{assert_whole(traces).context.span_id:016x}" in server.requests[-1][1]["traceparent"]


@run
async def test_anthropics_own_tracing_is_left_alone_when_it_goes_elsewhere(traces, server):
    elsewhere, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    elsewhere.add_span_processor(SimpleSpanProcessor(exporter))
    await read(await Api(server, "messages", open_telemetry={"tracer_provider": elsewhere}).create(stream=True))
    assert_whole(traces)
    assert [usage(span)["output_tokens"] for span in exporter.get_finished_spans()] == [50]


@pytest.mark.parametrize("off", ["anthropic", "llm_request"])
@run
async def test_switched_off_it_leaves_the_client_to_its_own_tracing(traces, server, off):
    traces.configure(disable=[off])
    await Api(server, "messages", open_telemetry={"tracer_provider": traces.provider}).create()
    assert traces.tree() == "anthropic.messages.create claude-sonnet-4-5"


@pytest.fixture
def instrumented(traces):
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=traces.provider)
    yield
    OpenAIInstrumentor().uninstrument()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resource", ["chat.completions", "responses"])
@run
async def test_d3_the_official_instrumentor_adds_no_second_span(
    traces, instrumented, server, resource, is_async, stream
):
    async def call():
        result = await Api(server, resource, is_async).create(stream=stream)
        await (read(result) if stream else done(None))

    await call()
    with llm_request("gpt-4o"):
        await call()
    assert [(span.name, usage(span)) for span in traces.spans] == [("turntrace.llm_request", WRITTEN)] * 2
    traces.configure(disable=["openai"])
    await call()
    assert traces.spans[-1].name == "chat gpt-4o"


def content(span):
    keys = ("input.messages", "output.messages", "system_instructions", "tool.definitions")
    return {key: json.loads(span.attributes[f"gen_ai.{key}"]) for key in keys if f"gen_ai.{key}" in span.attributes}


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_c7_by_default_content_is_not_even_looked_at(traces, api, stream, monkeypatch):
    for name in ("inputs", "parts", "parts_of", "tools", "output"):
        monkeypatch.delattr(f"turntrace_adapterkit.messages.{name}")
    result = await api.create("use a tool", stream=stream)
    await (read(result) if stream else done(None))
    assert not any(word in traces.one("llm_request").to_json() for word in ("use a tool", "Looking", "bash"))


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_captured_content_has_the_conventions_shape_in_every_api(traces, api, stream):
    traces.configure(capture_content=True)
    definition = {"name": "bash", "description": "Runs it", "parameters": {"type": "object"}}
    arguments = {
        "chat.completions": {"tools": [{"type": "function", "function": definition}]},
        "responses": {"tools": [{"type": "function", **definition}], "instructions": "Be brief"},
        "messages": {
            "tools": [{"name": "bash", "description": "Runs it", "input_schema": {"type": "object"}}],
            "system": "Be brief",
        },
    }[api.name]
    result = await api.create("use a tool", stream=stream, **arguments)
    await (read(result) if stream else done(None))

    found = content(traces.one("llm_request"))
    assert found["output.messages"][0]["parts"][1].pop("id")
    call = {"type": "tool_call", "name": "bash", "arguments": {"command": "ls"}}
    said = [{"type": "text", "content": "Looking."}, call]
    assert found == {
        "input.messages": [{"role": "user", "parts": [{"type": "text", "content": "use a tool"}]}],
        "output.messages": [{"role": "assistant", "parts": said, "finish_reason": "tool_call"}],
        "tool.definitions": [{"type": "function", **definition}],
        **({} if "chat" in api.name else {"system_instructions": [{"type": "text", "content": "Be brief"}]}),
    }


@pytest.mark.parametrize("resource", THREE)
@run
async def test_captured_history_keeps_the_clients_objects_and_the_tools_result(traces, server, resource):
    traces.configure(capture_content=True)
    api, history = Api(server, resource), [{"role": "user", "content": "use a tool"}]
    answer = await api.create(history)
    if resource == "responses":
        call_id = answer.output[1].call_id
        history += [*answer.output, {"type": "function_call_output", "call_id": call_id, "output": "a b c"}]
    elif resource == "messages":
        result = {"type": "tool_result", "tool_use_id": (call_id := answer.content[1].id), "content": "a b c"}
        history += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": [result]}]
    else:
        call_id = answer.choices[0].message.tool_calls[0].id
        history += [answer.choices[0].message, {"role": "tool", "tool_call_id": call_id, "content": "a b c"}]
    await api.create(history)
    assert [part for message in content(traces.spans[1])["input.messages"][1:] for part in message["parts"]] == [
        {"type": "text", "content": "Looking."},
        {"type": "tool_call", "id": call_id, "name": "bash", "arguments": {"command": "ls"}},
        {"type": "tool_call_response", "id": call_id, "response": "a b c"},
    ]


@run
async def test_a_stream_that_is_closed_early_keeps_what_it_had_said(traces, api):
    traces.configure(capture_content=True)
    stream = await api.create(stream=True)
    while "two" not in repr(await first(stream)):
        pass
    await done(stream.close())
    (message,) = content(traces.one("llm_request"))["output.messages"]
    assert message["parts"] == [{"type": "text", "content": "one two "}]


@pytest.mark.parametrize("resource", THREE)
def test_d5_the_500th_step_of_a_growing_history_runs_no_more_of_our_code_than_the_5th(traces, server, resource):
    api, history, lines = answering(server, resource, lambda body: body), [], collections.Counter()
    short = api.arguments()

    def count(frame, event, argument):
        lines[step] += 1
        return count

    with turntrace.interaction():
        for step in range(1, 501):
            history += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Go on."}]
            if step not in (5, 500):
                api.resource.create(**short)  # only the client is slow with a long one
                continue
            before = sys.gettrace()
            gc.disable()  # the core is told of each collection
            sys.settrace(
                lambda frame, *_: count if frame.f_globals.get("__name__", "").startswith("turntrace") else None
            )
            try:
                api.resource.create(**api.arguments(history))
            finally:
                sys.settrace(before)
                gc.enable()
    assert 0 < lines[500] <= lines[5]

"""Calls through the real clients, against the scripted model."""

import collections
import gc
import json
import random
import socket
import sys

import anthropic
import openai
import pydantic
import pytest
import turntrace

from examples.scripted_model import Reply
from tests.adapters.model_clients.apis import (
    RESOURCES,
    THREE,
    WRITTEN,
    Api,
    answering,
    assert_whole,
    done,
    httpx,
    inside,
    outcome,
    read,
    run,
    usage,
)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resource", RESOURCES)
@run
async def test_a_cached_call_has_the_same_usage_in_every_api(traces, server, resource, is_async, stream):
    api = Api(server, resource, is_async)
    result = await api.create(stream=stream)
    if stream:
        assert type(result) is (api.library.AsyncStream if is_async else api.library.Stream)
        assert not traces.find("llm_request")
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
    hour, minutes = (span.attributes["turntrace.cost_usd"] for span in traces.find("llm_request"))
    assert hour > minutes


@run
async def test_the_tokens_of_a_compaction_are_counted(traces, server):
    def compacted(body):
        steps = [{"type": kind, "input_tokens": 7, "output_tokens": 2} for kind in ("compaction", "message")]
        return json.dumps({**json.loads(body), "usage": {**steps[1], "iterations": steps}}).encode()

    await answering(server, "beta.messages", compacted).create()
    assert usage(traces.one("llm_request")) == {"input_tokens": 14, "output_tokens": 4}


@run
async def test_any_usage_reads_the_same_in_every_api(traces, server):
    rng, apis = random.Random(4), [Api(server, resource) for resource in THREE]
    for _ in range(10):
        fresh, hit, written, said, thought = (rng.choice([0, rng.randrange(10**6)]) for _ in range(5))
        counts = [fresh + hit + written, said + thought, hit, written, thought]
        server.script["any"] = [Reply("ok", (), 0, 0, (), None, *counts[:4], reasoning_tokens=thought)]
        for api in apis:
            result = await api.create("any", stream=(stream := rng.random() < 0.5))
            await (read(result) if stream else done(None))
            assert usage(traces.find("llm_request")[-1]) == dict(zip(WRITTEN, counts, strict=True))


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
    client = make(http_client=httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json={}))))
    resource = client.chat.completions if isinstance(client, openai.OpenAI) else client.messages
    resource.create(model="m", messages=[], max_tokens=9)
    attributes = traces.one("llm_request").attributes
    assert attributes["gen_ai.provider.name"].startswith(provider)
    assert (attributes["gen_ai.request.model"], attributes["gen_ai.request.max_tokens"]) == ("m", 9)


def test_other_endpoints_are_no_model_calls(traces, server):
    Api(server, "messages").resource.count_tokens(model="m", messages=[{"role": "user", "content": "hi"}])
    assert not traces.find("llm_request")


@pytest.mark.parametrize("resource", THREE)
def test_the_500th_step_of_a_growing_history_runs_no_more_of_our_code_than_the_5th(traces, server, resource):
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

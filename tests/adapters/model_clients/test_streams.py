"""Responses that the app reads bit by bit, to the end or not."""

import asyncio
import gc
import gzip

import anthropic
import pytest
import turntrace
from opentelemetry import trace
from turntrace_tools import tool

from tests.adapters.model_clients.apis import (
    THREE,
    WRITTEN,
    Api,
    answering,
    assert_whole,
    done,
    first,
    httpx,
    inside,
    outcome,
    read,
    run,
    usage,
)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("how", ["parse", "iter_lines", "read"])
@run
async def test_a_streaming_response_is_one_call_however_it_is_read(traces, api, stream, how):
    async def consume(response):
        assert not traces.find("llm_request")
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
async def test_a_stream_that_is_left_early_is_cancelled(traces, api, how, caplog):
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
        if not traces.find("llm_request") and how in ("drop", "never read"):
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
    assert [(outcome(span), usage(span)) for span in traces.find("llm_request")] == [("completed", WRITTEN)] * 2


@pytest.mark.parametrize("resource", THREE)
@pytest.mark.parametrize("how", ["cancel the request", "cancel the reader", "close from another task"])
@run
async def test_a_call_that_is_stopped_from_outside_is_cancelled(traces, server, resource, how):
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
async def test_the_readers_spans_are_not_the_streams(traces, api):
    with turntrace.interaction() as turn:
        stream = await api.create(stream=True)
        await first(stream)
        assert (turntrace.current(), trace.get_current_span()) == (turn, turn.otel)
        tool("bash").end()
        await read(stream)
    assert traces.tree() == f"interaction\n  llm_request {api.model}\n  tool bash"


@run
async def test_a_stream_that_keeps_coming_is_not_swept(traces, api):
    stream = await api.create(stream=True)
    for _ in range(4):
        await first(stream)
        traces.advance(1000)
    await read(stream)
    assert_whole(traces)


def test_a_chat_stream_that_asks_for_no_usage_has_none(traces, server):
    api = Api(server, "chat.completions")
    list(api.resource.create(**api.arguments() | {"stream": True}))
    span = traces.one("llm_request")
    assert (outcome(span), usage(span), "turntrace.cost_usd" in span.attributes) == ("completed", {}, False)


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
    stream = await api.create("trickles", stream=True, timeout=httpx.Timeout(30, read=0.3))
    with pytest.raises((api.library.APITimeoutError, httpx.ReadTimeout)):
        await read(stream)
    assert "Timeout" in traces.one("llm_request").attributes["error.type"]

"""Each call is counted once, whoever else traces it."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from turntrace_llm import llm_request

from tests.adapters.model_clients.apis import WRITTEN, Api, assert_whole, done, read, real_spans, run, usage


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_a_call_inside_a_live_request_fills_it_in_and_keeps_its_cost(traces, api, stream):
    with llm_request(None, cost_usd=1.5) as request:
        result = await api.create(stream=stream)
        await (read(result) if stream else done(None))
        assert request.outcome is None
    attributes = assert_whole(traces).attributes
    assert (attributes["turntrace.cost_usd"], attributes["gen_ai.request.model"]) == (1.5, api.model)


@run
async def test_two_calls_inside_one_request_add_up_and_one_after_it_is_its_own(traces, api):
    with llm_request("mine", "custom") as request:
        await api.create()
        await api.create()
    with request.activate():
        await api.create()
    assert [usage(span)["input_tokens"] for span in real_spans(traces)] == [2000, 1000]
    assert real_spans(traces)[0].attributes["gen_ai.provider.name"] == "custom"


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_anthropics_own_tracing_adds_no_second_span_and_still_propagates(traces, server, is_async, stream):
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
async def test_the_official_instrumentor_adds_no_second_span(traces, instrumented, server, resource, is_async, stream):
    async def call():
        result = await Api(server, resource, is_async).create(stream=stream)
        await (read(result) if stream else done(None))

    await call()
    with llm_request("gpt-4o"):
        await call()
    assert [(span.name, usage(span)) for span in real_spans(traces)] == [("turntrace.llm_request", WRITTEN)] * 2
    traces.configure(disable=["openai"])
    await call()
    assert real_spans(traces)[-1].name == "chat gpt-4o"


@run
async def test_the_official_instrumentor_is_left_alone_when_it_goes_elsewhere(traces, server):
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    elsewhere, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    elsewhere.add_span_processor(SimpleSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=elsewhere)
    try:
        await Api(server, "chat.completions").create()
    finally:
        OpenAIInstrumentor().uninstrument()
    assert_whole(traces)
    assert [usage(span)["output_tokens"] for span in exporter.get_finished_spans()] == [50]

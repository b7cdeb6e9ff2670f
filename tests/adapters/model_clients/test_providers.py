"""What providers and compatible servers really send, and what that costs."""

import json

import anthropic
import openai
import pytest
from turntrace_adapterkit import end_request, fill_in, framework_request

from tests.adapters.model_clients.apis import THREE, Api, answering, httpx, outcome, read, run, usage

ASK = [{"role": "user", "content": "hi"}]


def client(*answers, library=openai.OpenAI, url="https://gateway.test/v1", **options):
    """Each answer is a JSON body, a list of events, or a function that makes the response."""
    left = list(answers)

    def handle(request):
        answer = left.pop(0)
        if callable(answer):
            return answer()
        if isinstance(answer, dict):
            return httpx.Response(200, json=answer)
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=map(sse, answer))

    transport = httpx.MockTransport(handle)
    return library(base_url=url, api_key="x", http_client=httpx.Client(transport=transport), **options)


def sse(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    return ((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n").encode()


def completion(counts, model="m", reason="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": reason}
    return {"id": "1", "model": model, "choices": [choice], "usage": counts, **more}


def chunk(reason=None, **more):
    return {
        "id": "1",
        "model": "m",
        "choices": [{"index": 0, "delta": {"content": "a"}, "finish_reason": reason}],
        **more,
    }


def ours(traces, name):
    attributes = traces.one("llm_request").attributes
    return attributes.get(f"turntrace.{name}", attributes.get(f"turntrace.llm_request.{name}"))


def counts(prompt, completion, **more):
    return {"prompt_tokens": prompt, "completion_tokens": completion, **more}


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (counts(100, 20, total_tokens=1020, completion_tokens_details={"reasoning_tokens": 900}), (100, 920, 0, 900)),
        (counts(100, 20, total_tokens=125, reasoning_tokens=5), (100, 25, 0, 5)),
        (counts(100, 20, total_tokens=120, completion_tokens_details={"reasoning_tokens": 5}), (100, 20, 0, 5)),
        (counts(100, 20, total_tokens=420), (100, 320, 0, 300)),
        (counts(1000, 20, total_tokens=1020, prompt_cache_hit_tokens=960), (1000, 20, 960, 0)),
        (counts(1000, 20, cached_tokens=960, prompt_tokens_details={"cached_tokens": 0}), (1000, 20, 960, 0)),
        (counts(40, 20, total_tokens=1020, cache_read_input_tokens=960), (1000, 20, 960, 0)),
        ({"input_tokens": 7, "output_tokens": 3}, (7, 3, 0, 0)),
    ],
    ids=["xAI", "beside", "within", "only in the total", "DeepSeek", "Moonshot", "cache beside", "other names"],
)
def test_usage_is_read_wherever_a_server_puts_it(traces, reported, expected):
    client(completion(reported)).chat.completions.create(model="m", messages=ASK)

    found = usage(traces.one("llm_request"))
    names = ("input_tokens", "output_tokens", "cache_read.input_tokens", "reasoning.output_tokens")
    assert tuple(found.get(name, 0) for name in names) == expected


def test_a_server_that_sends_only_zeros_has_not_counted(traces):
    client(completion(counts(0, 0, total_tokens=0), "gpt-4o")).chat.completions.create(model="gpt-4o", messages=ASK)

    assert (usage(traces.one("llm_request")), ours(traces, "cost_usd")) == ({}, None)


@pytest.mark.parametrize(
    "events",
    [
        [chunk("stop", x_groq={"usage": counts(9, 4)})],
        [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop", "usage": counts(9, 4)}]}],
        [chunk(usage=counts(9, 1)), chunk("stop", usage=counts(9, 4))],
        [chunk("stop", timings={"prompt_n": 2, "cache_n": 7, "predicted_n": 4})],
        [chunk(), chunk(usage=counts(9, 4)), "[DONE]"],
    ],
    ids=["Groq", "Moonshot", "running totals", "llama.cpp", "no finish reason"],
)
def test_a_streams_usage_is_read_wherever_a_server_puts_it(traces, events):
    list(client(events).chat.completions.create(model="m", messages=ASK, stream=True))

    span = traces.one("llm_request")
    assert (outcome(span), usage(span)["input_tokens"], usage(span)["output_tokens"]) == ("completed", 9, 4)


@pytest.mark.parametrize(
    "reported",
    [
        {"cost": 0.042},
        {"cost": {"total_cost": 0.042}},
        {"cost_in_usd_ticks": 420_000_000},
        {"cost": 0.002, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.04}},
    ],
)
def test_a_cost_that_the_response_reports_wins_over_the_list_price(traces, reported):
    client(completion(counts(9, 4, **reported), "gpt-4o")).chat.completions.create(model="gpt-4o", messages=ASK)

    assert (ours(traces, "cost_usd"), ours(traces, "cost_source")) == (pytest.approx(0.042), "response")


@pytest.mark.parametrize(
    ("asked", "served", "dollars"),
    [("priority", "priority", 2.5), ("priority", "default", 1.25), ("flex", None, 0.625)],
)
def test_the_tier_that_served_the_call_sets_its_price(traces, asked, served, dollars):
    answer = completion(counts(10**6, 0), "gpt-5", service_tier=served)
    client(answer).chat.completions.create(model="gpt-5", messages=ASK, service_tier=asked)

    assert ours(traces, "cost_usd") == dollars


def test_audio_tokens_have_their_own_price(traces):
    heard = counts(10**6, 0, prompt_tokens_details={"audio_tokens": 10**6})
    client(completion(heard, "gpt-audio")).chat.completions.create(model="gpt-audio", messages=ASK)

    assert ours(traces, "cost_usd") == 32


@pytest.mark.parametrize(
    ("url", "model", "provider", "is_priced"),
    [
        ("https://api.cerebras.ai/v1", "gpt-oss-120b", "cerebras", True),
        ("https://api.x.ai/v1", "grok-4.3", "x_ai", True),
        ("http://localhost:8080/v1", "gpt-oss-120b", "openai", False),
        ("https://proxy.test/v1", "claude-sonnet-4-5", "openai", True),
    ],
)
@pytest.mark.parametrize("in_framework", [False, True])
def test_the_host_decides_the_provider_and_the_price(traces, url, model, provider, is_priced, in_framework):
    def call():
        client(completion(counts(9, 4), model), url=url).chat.completions.create(model=model, messages=ASK)

    if in_framework:
        with (request := framework_request(model, "openai")).activate():
            call()
        fill_in(request, input_tokens=1, cache_read_tokens=1)
        end_request(request)
    else:
        call()

    span = traces.one("llm_request")
    assert (span.attributes["gen_ai.provider.name"], ours(traces, "cost_usd") is not None) == (provider, is_priced)
    assert usage(span) == {"input_tokens": 9, "output_tokens": 4}


def test_a_finish_reason_of_error_fails_the_call(traces):
    client(completion(counts(9, 4), reason="error")).chat.completions.create(model="m", messages=ASK)

    assert outcome(traces.one("llm_request")) == outcome(traces.one("interaction")) == "failed"


@pytest.mark.parametrize("resource", THREE)
@run
async def test_a_stream_that_stops_before_its_last_event_has_failed(traces, server, resource):
    def cut(body):
        return b"".join(event + b"\n\n" for event in body.split(b"\n\n")[:4])

    await read(await answering(server, resource, cut).create(stream=True))

    assert outcome(traces.one("llm_request")) == "failed"


@pytest.mark.parametrize("resource", THREE)
def test_the_first_token_is_the_first_content(traces, server, resource):
    api = Api(server, resource)
    for event in api.resource.create(**api.arguments(stream=True)):
        traces.advance(1)
        if "one" in event.to_json():
            traces.advance(100)

    before_text = {"chat.completions": 1, "responses": 3, "messages": 2}[resource]
    assert round(ours(traces, "time_to_first_token")) == before_text
    assert round(traces.one("llm_request").attributes["gen_ai.response.time_to_first_chunk"]) == 0
    assert traces.one("llm_request").attributes["gen_ai.request.stream"] is True


def test_failed_attempts_are_named_with_their_time(traces):
    def limited():
        traces.advance(1)
        return httpx.Response(429, headers={"retry-after-ms": "1"}, json={})

    def unreachable():
        traces.advance(2)
        raise httpx.ConnectError("refused")

    def answer():
        traces.advance(0.1)
        return httpx.Response(200, json=completion(counts(9, 4)))

    client(unreachable, limited, answer).chat.completions.create(model="m", messages=ASK, temperature=0)

    assert (ours(traces, "failed_attempts"), ours(traces, "attempt")) == (("ConnectError", "429"), 3)
    assert ours(traces, "retry_seconds") == pytest.approx(3, abs=0.01)
    assert type(traces.one("llm_request").attributes["gen_ai.request.temperature"]) is float


@pytest.mark.filterwarnings("ignore:deprecated")
def test_embeddings_decisions_and_completions_are_calls_but_not_turns(traces):
    vectors = {"model": "text-embedding-3-small", "data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 10**6}}
    decision = {"model": "gpt-6-luna", "answers": [], "usage": {"input_tokens": 10**5, "output_tokens": 5}}
    text = {"model": "gpt-3.5-turbo-instruct", "choices": [{"text": "a"}], "usage": counts(10**6, 0)}
    gpt = client(vectors, decision, text, url="https://api.openai.com/v1")
    gpt.embeddings.create(model="text-embedding-3-small", input="hi")
    gpt.decisions.create(model="gpt-6-luna", input="hi", questions=[])
    gpt.completions.create(model="gpt-3.5-turbo-instruct", prompt="hi")

    found = [(span.attributes["gen_ai.operation.name"], span.attributes["turntrace.cost_usd"]) for span in traces.spans]
    assert found == [("embeddings", 0.02), ("decisions", 0.01), ("text_completion", 1.5)]


def response(status, output=(), **more):
    return {"id": "resp_1", "model": "gpt-5", "status": status, "output": list(output), **more}


def test_a_background_response_is_one_call_until_it_is_fetched(traces):
    whole = response("completed", usage={"input_tokens": 9, "output_tokens": 4})
    gpt = client(response("queued"), response("in_progress"), whole, whole)
    gpt.responses.create(model="gpt-5", input="hi", background=True)
    for _ in range(3):
        traces.advance(10)
        gpt.responses.retrieve("resp_1")

    span = traces.one("llm_request")
    assert (outcome(span), usage(span)["input_tokens"], round((span.end_time - span.start_time) / 1e9)) == (
        "completed",
        9,
        20,
    )


def test_a_background_response_that_is_never_fetched_ends_with_unknown_usage(traces):
    client(response("queued")).responses.create(model="gpt-5", input="hi", background=True)
    traces.advance(4000)

    assert [(outcome(span), usage(span), span.end_time - span.start_time < 1e9) for span in traces.spans] == [
        ("completed", {}, True)
    ] * 2


@pytest.mark.parametrize(
    ("item", "dollars", "incomplete"), [("web_search_call", 1.26, None), ("code_interpreter_call", 1.25, True)]
)
def test_a_tool_that_the_provider_runs_is_priced_or_said_to_be_missing(traces, item, dollars, incomplete):
    answer = response("completed", [{"type": item}], usage={"input_tokens": 10**6, "output_tokens": 0})
    client(answer).responses.create(model="gpt-5", input="hi")

    assert (ours(traces, "cost_usd"), ours(traces, "cost_incomplete")) == (dollars, incomplete)
    assert traces.one("interaction").attributes.get("turntrace.usage.cost_incomplete") is incomplete


def message(model, tokens, reason="end_turn", content=({"type": "text", "text": "ok"},), **more):
    head = {"id": "1", "type": "message", "role": "assistant", "model": model}
    return {**head, "content": list(content), "stop_reason": reason, "usage": tokens, **more}


def step(given, made, **more):
    return {"input_tokens": given, "output_tokens": made, **more}


def claude(*answers, model, middleware=(), **more):
    made = client(*answers, library=anthropic.Anthropic, url="https://api.anthropic.com", middleware=list(middleware))
    return made.beta.messages.create(model=model, messages=ASK, max_tokens=9, **more)


@pytest.mark.parametrize(("made", "category", "declined"), [(500, "cyber", 1.025), (0, "bio", 1), (0, "cyber", 0)])
def test_a_fallback_on_the_server_prices_each_attempt_at_its_own_model(traces, made, category, declined):
    steps = [
        step(100_000, made, type="message", model="claude-fable-5"),
        step(100_000, 500, type="fallback_message", model="claude-opus-5"),
    ]
    block = {"type": "fallback", "from": {"model": "claude-fable-5"}, "to": {"model": "claude-opus-5"}}
    block["trigger"] = {"type": "refusal", "category": category}
    claude(message("claude-opus-5", step(100_000, 500, iterations=steps), content=[block]), model="claude-fable-5")

    assert ours(traces, "cost_usd") == pytest.approx(declined + 0.5125)
    assert usage(traces.one("llm_request"))["input_tokens"] == 200_000


def test_a_fallback_in_the_client_prices_each_attempt_at_its_own_model(traces):
    refusal = message("claude-fable-5", step(100_000, 500), "refusal", stop_details={"type": "refusal"})
    fallback = anthropic.BetaRefusalFallbackMiddleware([{"model": "claude-opus-5"}])
    claude(refusal, message("claude-opus-5", step(100_000, 500)), model="claude-fable-5", middleware=[fallback])

    assert (ours(traces, "cost_usd"), ours(traces, "failed_attempts")) == (pytest.approx(1.025 + 0.5125), None)


def test_the_requests_of_a_resumed_turn_do_not_add_up_to_a_long_context(traces):
    tokens, model = step(150_000, 0), "claude-sonnet-4-5"
    resuming = anthropic.BetaAutoResumeMiddleware(max_resumes=2)
    details = {"type": "pause_turn", "resumption": {"type": "available", "token": "t"}}
    paused = message(model, tokens, "pause_turn", stop_details=details)
    claude(paused, message(model, tokens), model=model, middleware=[resuming])

    assert (usage(traces.one("llm_request"))["input_tokens"], ours(traces, "cost_usd")) == (300_000, 0.9)


def test_fast_mode_has_its_own_price(traces):
    claude(message("claude-opus-5", step(10**6, 0, speed="fast")), model="claude-opus-5", speed="fast")

    assert ours(traces, "cost_usd") == 10


def test_deepseek_through_the_anthropic_client_is_deepseek(traces):
    answer = message("deepseek-chat", step(9, 4))
    made = client(answer, library=anthropic.Anthropic, url="https://api.deepseek.com/anthropic")
    made.messages.create(model="deepseek-chat", messages=ASK, max_tokens=9)

    assert traces.one("llm_request").attributes["gen_ai.provider.name"] == "deepseek"
    assert ours(traces, "cost_usd") > 0

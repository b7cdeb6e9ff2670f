"""What holds for every framework on the real openai client. The client talks to a function, not to a socket."""

import asyncio
import json

import agents
import httpx2
import pydantic_ai
import pytest
import turntrace
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples.scripted_model import Call, Reply, choose, respond

SCRIPT = {"hi": [Reply(calls=[Call("work")]), Reply("done")], "json": [Reply('{"answer": 42}')]}
METADATA = {"tenant_id": "t-7", "attempt": 2, "note": "what the user wrote", "prompt": "hi"}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    agents.set_trace_processors([])


def scripted(request):
    body = json.loads(request.content)
    status, headers, parts = respond(choose(SCRIPT, body), request.url.path, body)
    return httpx2.Response(status, headers=headers, content=b"".join(parts))


def connect(url="https://api.openai.com/v1", handle=scripted):
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(handle))
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=http)


def work() -> str:
    """Do the work."""
    return "worked"


async def on_openai_agents(client, model):
    tools = [agents.function_tool(work)]
    agent = agents.Agent("main", model=agents.OpenAIChatCompletionsModel(model, client), tools=tools)
    await agents.Runner.run(agent, "hi", run_config=agents.RunConfig(workflow_name="support", trace_metadata=METADATA))


async def on_pydantic_ai(client, model):
    model = OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client))
    await pydantic_ai.Agent(model, name="main", tools=[work]).run("hi", metadata=METADATA)


async def on_langgraph(client, model):
    model = ChatOpenAI(model=model, api_key="unused", root_async_client=client, async_client=client.chat.completions)
    config = {"run_name": "support", "metadata": METADATA}
    await create_agent(model, [work], name="main").ainvoke({"messages": "hi"}, config)


@pytest.fixture(params=[on_openai_agents, on_pydantic_ai, on_langgraph])
def framework(request):
    return request.param


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("https://openrouter.ai/api/v1", "anthropic/claude-sonnet-4.5"),
        ("https://api.deepseek.com", "deepseek-chat"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-2.5-flash"),
    ],
)
def test_a_call_has_the_provider_and_the_cost_that_it_has_through_the_bare_client(traces, framework, url, model):
    asyncio.run(connect(url).chat.completions.create(model=model, messages=[{"role": "user", "content": "json"}]))
    asyncio.run(framework(connect(url), model))
    keys = ("gen_ai.provider.name", "turntrace.cost_usd", "gen_ai.usage.input_tokens")
    bare, *through = [[span.attributes[key] for key in keys] for span in traces.find("llm_request")]
    assert bare[0] != "openai"
    assert through == [bare, bare]


def labels_of(span):
    prefix = "turntrace.label."
    return {key.removeprefix(prefix): value for key, value in span.attributes.items() if key.startswith(prefix)}


def test_the_workflows_name_and_the_metadata_that_is_not_content_label_the_turn(traces, framework):
    asyncio.run(framework(connect(), "gpt-4o"))
    workflow = {} if framework is on_pydantic_ai else {"workflow": "support"}
    assert labels_of(traces.one("interaction")) == {"tenant_id": "t-7", "attempt": "2", **workflow}


def test_the_apps_own_turn_is_labelled_too_and_its_own_labels_win(traces, framework):
    with turntrace.label(attempt="mine"), turntrace.interaction():
        asyncio.run(framework(connect(), "gpt-4o"))
    assert labels_of(traces.one("interaction")).items() >= {"tenant_id": "t-7", "attempt": "mine"}.items()


def test_captured_messages_have_the_shape_of_the_conventions(traces, framework):
    traces.configure(capture_content=True)
    asyncio.run(framework(connect(), "gpt-4o"))
    last = traces.find("llm_request")[-1].attributes
    asked, called, answered = json.loads(last["gen_ai.input.messages"])
    call_id = called["parts"][0]["id"]
    assert asked == {"role": "user", "parts": [{"type": "text", "content": "hi"}]}
    assert called["parts"] == [{"type": "tool_call", "id": call_id, "name": "work", "arguments": {}}]
    assert answered == {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": "worked"}]}
    answer = {"role": "assistant", "parts": [{"type": "text", "content": "done"}], "finish_reason": "stop"}
    turn = traces.one("interaction").attributes
    assert json.loads(last["gen_ai.output.messages"]) == json.loads(turn["gen_ai.output.messages"]) == [answer]
    assert json.loads(turn["gen_ai.input.messages"]) == [asked]


def test_a_structured_output_is_captured_as_its_json_text(traces):
    class Answer(BaseModel):
        answer: int

    traces.configure(capture_content=True)
    agent = agents.Agent("main", model=agents.OpenAIChatCompletionsModel("gpt-4o", connect()), output_type=Answer)
    asyncio.run(agents.Runner.run(agent, "json"))
    (message,) = json.loads(traces.one("interaction").attributes["gen_ai.output.messages"])
    assert message["parts"] == [{"type": "text", "content": '{"answer":42}'}]


@pytest.mark.parametrize("streams", [False, True])
def test_a_background_response_that_pydantic_ai_polls_is_one_request(traces, streams):
    class Impatient(OpenAIResponsesModel):
        def continuation_delay(self, response):
            return super().continuation_delay(response) and 0.001

    _, _, (body,) = respond(Reply("done"), "/responses", {"model": "gpt-4o"})
    whole = json.loads(body) | {"background": True}
    states = iter(["queued", "in_progress", "in_progress"])

    def handle(request):
        traces.advance(1)
        status = next(states, None)
        response = whole | ({"status": status, "output": [], "usage": None} if status else {})
        if request.method == "POST" and streams:  # the stream breaks off, and the rest is polled
            event = json.dumps({"type": "response.created", "response": response})
            return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=f"data: {event}\n\n")
        return httpx2.Response(200, json=response)

    async def listen(context, events):
        async for _ in events:
            pass

    model = Impatient("gpt-4o", provider=OpenAIProvider(openai_client=connect(handle=handle)))
    agent = pydantic_ai.Agent(model, model_settings={"openai_background": True})
    result = asyncio.run(agent.run("hi", event_stream_handler=listen if streams else None))
    request = traces.one("llm_request")
    assert (result.output, (request.end_time - request.start_time) // 10**9) == ("done", 4)
    assert (request.attributes["gen_ai.usage.input_tokens"], "turntrace.outcome" in request.attributes) == (100, False)
    assert request.attributes["turntrace.cost_usd"] > 0

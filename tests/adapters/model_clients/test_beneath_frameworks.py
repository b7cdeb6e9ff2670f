"""A framework's request learns what the client beneath it saw."""

import json
import os

import openai
import pytest

from tests.adapters.model_clients.apis import httpx, outcome, run, seconds, shape, usage

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", LANGSMITH_TRACING="false")


def connect(url, model, reason):
    """A client whose first attempt is refused, and whose server counts cached tokens as DeepSeek does."""
    statuses = [200, 429]

    def handle(request):
        choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": reason}
        counts = {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020, "prompt_cache_hit_tokens": 960}
        body = {"id": "1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice]}
        return httpx.Response(statuses.pop(), headers={"retry-after-ms": "1"}, json={**body, "usage": counts})

    transport = httpx.AsyncClient(transport=httpx.MockTransport(handle))
    return openai.AsyncOpenAI(base_url=url, api_key="unused", http_client=transport)


async def bare(client, model):
    await client.chat.completions.create(model=model, messages=[{"role": "user", "content": "hi"}])


async def openai_agents(client, model):
    import agents

    agent = agents.Agent("main", model=agents.OpenAIChatCompletionsModel(model, client))
    await agents.Runner.run(agent, "hi", run_config=agents.RunConfig(tracing_disabled=True))


async def langgraph(client, model):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model=model, api_key="unused", root_async_client=client, async_client=client.chat.completions)
    await create_agent(chat).ainvoke({"messages": ["hi"]})


async def pydantic_ai(client, model):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    await Agent(OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client))).run("hi")


@pytest.mark.parametrize(
    ("url", "model", "provider"),
    [
        ("https://openrouter.ai/api/v1", "openai/gpt-4o", "openrouter"),
        ("https://api.deepseek.com", "deepseek-chat", "deepseek"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini-2.5-flash", "gcp.gemini"),
    ],
)
@pytest.mark.parametrize("framework", [openai_agents, langgraph, pydantic_ai])
@run
async def test_provider_usage_cost_and_attempts_are_as_through_the_bare_client(traces, framework, url, model, provider):
    for call in (bare, framework):
        await call(connect(url, model, "stop"), model)

    keys = ("gen_ai.provider.name", "turntrace.cost_usd", "turntrace.llm_request.failed_attempts")
    alone, beneath = ([usage(span), *map(span.attributes.get, keys)] for span in traces.find("llm_request"))
    assert beneath == alone
    assert (alone[0]["cache_read.input_tokens"], alone[1], alone[2] > 0, alone[3]) == (960, provider, True, ("429",))


@run
async def test_a_failure_that_only_the_client_sees_fails_the_frameworks_request(traces):
    await langgraph(connect("https://gateway.test", "m", "error"), "m")

    assert outcome(traces.one("llm_request")) == "failed"


@pytest.mark.parametrize("with_tool_object", [False, True])
def test_a_loop_by_hand_on_a_langchain_model_is_a_turn(traces, server, with_tool_object):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    @tool
    def bash(command: str) -> str:
        """Run a command."""
        traces.advance(2)
        return "a b c"

    model = ChatOpenAI(model="gpt-4o", api_key="unused", base_url=server.url).bind_tools([bash])
    history = ["use a tool", model.invoke(["use a tool"])]
    (call,) = history[-1].tool_calls
    if with_tool_object:
        history.append(bash.invoke(call))
    else:
        history.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(bash.func("ls"))})
    model.invoke(history)

    assert shape(traces) == [["model", "bash", "model"]]
    assert round(seconds(traces.one("tool"))) == 2

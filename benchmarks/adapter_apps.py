"""One small agent for each adapter. The real client talks to the scripted model through a function, not a socket.

Each returns a coroutine function that does `steps` model calls, with a tool call between them where there are tools.
"""

import functools
import itertools
import json

import httpx2

from examples.scripted_model import Call, Reply, respond

HISTORY = [{"role": "system", "content": "You are a coding agent."}, {"role": "user", "content": "Fix the test."}]
ANSWER = Reply("word " * 30, input_tokens=1200, cache_read_tokens=800)
LOOK = Reply(calls=[Call("read", path="test_app.py")], input_tokens=1200, cache_read_tokens=800)


async def trickle(parts):
    for part in parts:
        yield part


def connect(cls, steps, on_step, stream=False):
    counter = itertools.count()

    def handle(request):
        on_step(step := next(counter) % steps)
        reply = LOOK if step < steps - 1 and not stream else ANSWER
        asked = json.loads(request.content) if stream else {"model": "claude-sonnet-4-5" if claude else "gpt-4o"}
        status, headers, parts = respond(reply, request.url.path, asked)
        return httpx2.Response(status, headers=headers, content=trickle(parts))

    claude = "Anthropic" in cls.__name__
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(handle))
    return cls(base_url="http://127.0.0.1:9", api_key="unused", http_client=http)


async def read(path: str) -> str:
    """Read a file."""
    return "def test_app(): ..."


def client_loop(create, steps, stream):
    async def run():
        history = HISTORY[1:]
        for _ in range(steps):
            result = await create(messages=history, stream=stream)
            if stream:
                async for _ in result:
                    pass
            history = [*history, {"role": "assistant", "content": "Looking."}, {"role": "user", "content": "Go on."}]

    return run


def openai(steps, on_step, stream=False):
    from openai import AsyncOpenAI

    create = connect(AsyncOpenAI, steps, on_step, stream).chat.completions.create
    options = {"stream_options": {"include_usage": True}} if stream else {}
    return client_loop(functools.partial(create, model="gpt-4o", **options), steps, stream)


def anthropic(steps, on_step, stream=False):
    from anthropic import AsyncAnthropic

    create = connect(AsyncAnthropic, steps, on_step, stream).messages.create
    return client_loop(functools.partial(create, model="claude-sonnet-4-5", max_tokens=999), steps, stream)


def openai_agents(steps, on_step):
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool
    from openai import AsyncOpenAI

    model = OpenAIResponsesModel("gpt-4o", connect(AsyncOpenAI, steps, on_step))
    agent = Agent("main", instructions=HISTORY[0]["content"], model=model, tools=[function_tool(read)])
    return lambda: Runner.run(agent, HISTORY[1]["content"], max_turns=steps)


def pydantic_ai(steps, on_step):
    from openai import AsyncOpenAI
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=connect(AsyncOpenAI, steps, on_step)))
    agent = Agent(model, name="main", instructions=HISTORY[0]["content"], tools=[read])
    return lambda: agent.run(HISTORY[1]["content"], usage_limits=UsageLimits(request_limit=steps))


def langgraph(steps, on_step):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from openai import AsyncOpenAI

    client = connect(AsyncOpenAI, steps, on_step)
    model = ChatOpenAI(model="gpt-4o", api_key="unused", root_async_client=client, async_client=client.chat.completions)
    agent = create_agent(model, [read], system_prompt=HISTORY[0]["content"], name="main")
    return lambda: agent.ainvoke({"messages": HISTORY[1:]}, {"recursion_limit": 3 * steps})

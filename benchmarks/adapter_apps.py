"""One small agent for each adapter. The real client talks to the scripted model through a function, not a socket.

Each returns a coroutine function that does `steps` model calls, with a tool call between them in a framework.
"""

import functools
import itertools
import json

import httpx2

from examples.scripted_model import Call, Reply, respond

NOWHERE = "http://127.0.0.1:9"
HISTORY = [{"role": "system", "content": "You are a coding agent."}, {"role": "user", "content": "Fix the test."}]
ANSWER = Reply("word " * 30, input_tokens=1200, cache_read_tokens=800)
LOOK = Reply(calls=[Call("read", path="test_app.py")], input_tokens=1200, cache_read_tokens=800)


async def trickle(parts):
    for part in parts:
        yield part


def http_client(library, model, steps, on_step, stream=False, tools=True):
    """`library` is httpx or httpx2, whichever the client is built on."""
    counter, responses = itertools.count(), {}

    def handle(request):
        on_step(step := next(counter) % steps)
        if step not in responses:  # the model's own work would only be noise
            reply = LOOK if tools and step < steps - 1 else ANSWER
            asked = json.loads(request.content) if stream else {"model": model}
            responses[step] = respond(reply, request.url.path, asked)
        status, headers, parts = responses[step]
        return library.Response(status, headers=headers, content=trickle(parts))

    return library.AsyncClient(transport=library.MockTransport(handle))


def connect(cls, steps, on_step, **replies):
    model = "claude-sonnet-4-5" if "Anthropic" in cls.__name__ else "gpt-4o"
    return cls(base_url=NOWHERE, api_key="unused", http_client=http_client(httpx2, model, steps, on_step, **replies))


async def read(path: str) -> str:
    """Read a file."""
    return "def test_app(): ..."


def conversation(create, steps, stream):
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

    create = connect(AsyncOpenAI, steps, on_step, stream=stream, tools=False).chat.completions.create
    options = {"stream_options": {"include_usage": True}} if stream else {}
    return conversation(functools.partial(create, model="gpt-4o", **options), steps, stream)


def anthropic(steps, on_step, stream=False):
    from anthropic import AsyncAnthropic

    create = connect(AsyncAnthropic, steps, on_step, stream=stream, tools=False).messages.create
    return conversation(functools.partial(create, model="claude-sonnet-4-5", max_tokens=999), steps, stream)


def litellm(steps, on_step, stream=False):
    import httpx
    import litellm
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    client = AsyncHTTPHandler(client=http_client(httpx, "claude-sonnet-4-5", steps, on_step, stream, tools=False))
    options = {"api_base": NOWHERE, "api_key": "unused", "client": client, "max_tokens": 999}
    return conversation(
        functools.partial(litellm.acompletion, model="anthropic/claude-sonnet-4-5", **options), steps, stream
    )


def google_genai(steps, on_step, stream=False):
    import httpx
    from google import genai

    options = {
        "base_url": NOWHERE,
        "httpx_async_client": http_client(httpx, "gemini-2.5-flash", steps, on_step, stream, tools=False),
    }
    client = genai.Client(api_key="unused", http_options=options)

    def create(messages, stream):
        roles = {"user": "user", "assistant": "model"}
        contents = [{"role": roles[message["role"]], "parts": [{"text": message["content"]}]} for message in messages]
        generate = client.aio.models.generate_content_stream if stream else client.aio.models.generate_content
        return generate(model="gemini-2.5-flash", contents=contents)

    return conversation(create, steps, stream)


def claude_agent_sdk(steps, on_step):
    import claude_agent_sdk as sdk

    from .scripted_claude import ScriptedClaude

    async def run():
        async for _ in sdk.query(prompt=HISTORY[1]["content"], transport=ScriptedClaude(steps, on_step)):
            pass

    return run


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

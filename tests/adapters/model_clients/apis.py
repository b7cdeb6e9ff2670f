"""The three APIs behind one face, so that a behaviour is tested on each."""

import asyncio
import inspect
import json
import sys
from operator import attrgetter

import anthropic
import openai
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from examples.scripted_model import Call, Reply, respond
from tests.cli.made import turns

httpx = sys.modules[openai.DefaultHttpxClient.__base__.__module__]  # httpx2, or httpx for the older clients
USAGE = {"input_tokens": 1000, "output_tokens": 50, "cache_read_tokens": 600, "cache_write_tokens": 300}
WRITTEN = {
    "input_tokens": 1000,
    "output_tokens": 50,
    "cache_read.input_tokens": 600,
    "cache_creation.input_tokens": 300,
    "reasoning.output_tokens": 20,
}
SCRIPT = {
    "hi": [Reply("one two three", reasoning_tokens=20, **USAGE)],
    "json": [Reply('{"answer": 4}', reasoning_tokens=20, **USAGE)],
    "use a tool": [Reply("Looking.", calls=[Call("bash", command="ls")]), Reply("Three files.")],
    "flaky": [Reply("fine", failures=[500, 429])],
    "down": [Reply("It was 'the secret prompt'.", failures=[503] * 9)],
    "breaks": [Reply("one two three", break_after=3)],
    "slow": [Reply("late", delay=20)],
    "trickles": [Reply("one two three", chunk_delay=20)],
    "an hour": [Reply("ok", input_tokens=1000, cache_write_tokens=1000, cache_write_1h_tokens=1000)],
    "minutes": [Reply("ok", input_tokens=1000, cache_write_tokens=1000)],
}
THREE = ["chat.completions", "responses", "messages"]
RESOURCES = ["chat.completions", "responses", "beta.responses", "messages", "beta.messages"]


class Api:
    def __init__(self, server, resource, is_async=False, **options):
        self.name, self.is_async, self.server = resource, is_async, server
        self.library = anthropic if "messages" in resource else openai
        self.model = "claude-sonnet-4-5" if self.library is anthropic else "gpt-4o"
        cls = getattr(self.library, "Async" * is_async + ("Anthropic" if self.library is anthropic else "OpenAI"))
        url = server.anthropic_url if self.library is anthropic else server.url
        self.client = cls(**{"base_url": url, "api_key": "unused", **options})
        self.resource = attrgetter(resource)(self.client)

    def arguments(self, prompt="hi", stream=False, **more):
        history = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        arguments = {"model": self.model, "input" if "responses" in self.name else "messages": history}
        if self.library is anthropic:
            arguments["max_tokens"] = 99
        if stream and "chat" in self.name:
            arguments["stream_options"] = {"include_usage": True}
        return arguments | ({"stream": True} if stream is True else {}) | more

    async def create(self, *prompt, via="create", **more):
        return await done(attrgetter(via)(self.resource)(**self.arguments(*prompt, **more)))


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def read(items):
    return [item async for item in items] if hasattr(items, "__aiter__") else list(items)


async def first(stream):
    return await anext(stream) if hasattr(stream, "__anext__") else next(stream)


async def inside(manager, body):
    if hasattr(manager, "__aenter__"):
        async with manager as value:
            return await body(value)
    with manager as value:
        return await body(value)


def run(test):
    """Lets a test be a coroutine function, so that one body drives a blocking client or an async one."""

    def wrapper(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    wrapper.__signature__, wrapper.__name__ = inspect.signature(test), test.__name__
    return wrapper


def usage(span):
    prefix = "gen_ai.usage."
    return {key.removeprefix(prefix): value for key, value in span.attributes.items() if key.startswith(prefix)}


def outcome(span):
    return span.attributes.get("turntrace.outcome", "completed")


def shape(traces):
    """Each turn as the names of what is in it."""
    turns = {span.context.span_id: [] for span in traces.find("interaction")}
    for span in traces.spans:
        if span.parent and span.parent.span_id in turns:
            turns[span.parent.span_id].append(span.attributes.get("gen_ai.tool.name", "model"))
    return sorted(turns.values())


def as_shown(traces):
    """The turns as the command reads them, with continuations merged and each call counted once."""
    return turns("-", input=MessageToJson(encode_spans(traces.spans)))


def seconds(span):
    return (span.end_time - span.start_time) / 1e9


def real_spans(traces):
    return [span for span in traces.spans if not span.attributes.get("turntrace.inferred")]


def assert_whole(traces):
    span = traces.one("llm_request")
    assert (outcome(span), usage(span), len(real_spans(traces))) == ("completed", WRITTEN, 1)
    return span


def answering(server, resource, edit, headers=()):
    """A client whose responses are the scripted ones, changed by `edit` and sent in pieces of a few bytes."""

    def handle(request):
        _, scripted, parts = respond(SCRIPT["hi"][0], request.url.path, json.loads(request.content))
        body = edit(b"".join(parts))
        pieces = (body[at : at + 7] for at in range(0, len(body), 7))
        return httpx.Response(200, headers={**scripted, **dict(headers)}, content=pieces)

    return Api(server, resource, http_client=httpx.Client(transport=httpx.MockTransport(handle)))

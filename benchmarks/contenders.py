"""What `benchmarks.spans` puts side by side. Each function runs in a process of its own."""

import asyncio
import itertools
import json
import threading
from pathlib import Path

from opentelemetry import context, metrics, trace

from .by_hand import SPANS
from .harness import Work


def host_provider(sampled=True):
    from opentelemetry.sdk.trace import TracerProvider, sampling

    trace.set_tracer_provider(provider := TracerProvider(sampler=None if sampled else sampling.DEFAULT_OFF))
    return provider


def spans_in(paths):
    lines = (json.loads(line) for path in paths for line in path.read_bytes().splitlines())
    scopes = (scope for line in lines for resource in line["resourceSpans"] for scope in resource["scopeSpans"])
    return sum(len(scope["spans"]) for scope in scopes)


def turns_of(turn):
    numbers = itertools.count()
    return lambda: turn(next(numbers))


def baseline(mode):
    from .by_hand import turn

    if mode != "off":
        provider = host_provider(sampled=mode != "sampled out")
    if mode != "disk":
        return Work(turns_of(turn), SPANS)
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    # The stock queue would drop most of a round.
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("spans.jsonl"), max_queue_size=100_000))
    return Work(turns_of(turn), SPANS, provider.force_flush, lambda: spans_in([Path("spans.jsonl")]))


def configure(mode):
    import turntrace

    if mode not in ("off", "disk"):
        host_provider(sampled=mode != "sampled out")
    if mode == "metrics":
        from opentelemetry.sdk.metrics import MeterProvider, export

        metrics.set_meter_provider(MeterProvider([export.InMemoryMetricReader()]))
    if mode != "off":
        turntrace.configure(capture_content=mode == "content")
    return turntrace.flush


def ours(mode):
    from .with_turntrace import turn

    arrived = (lambda: spans_in(Path(".turntrace").glob("*.jsonl"))) if mode == "disk" else None
    return Work(turns_of(turn), SPANS, configure(mode), arrived)


def chunks(who, asynchronous):
    from turntrace_llm import llm_request

    configure("host")
    llm_request("m").end(input_tokens=1, output_tokens=1)  # the prices load once, which is no chunk's cost
    items, inside = range(2000), trace.set_span_in_context(trace.get_tracer("host").start_span("request"))

    def bare(source):
        while True:
            token = context.attach(inside)
            try:
                item = next(source)
            except StopIteration:
                return
            finally:
                context.detach(token)
            yield item

    async def bare_async(source):
        while True:
            token = context.attach(inside)
            try:
                item = await anext(source)
            except StopAsyncIteration:
                return
            finally:
                context.detach(token)
            yield item

    async def produce():
        for item in items:
            yield item

    async def read_async():
        async for _ in bare_async(produce()) if who == "bare" else llm_request("m").stream(produce()):
            pass

    def read():
        source = (item for item in items)
        for _ in bare(source) if who == "bare" else llm_request("m").stream(source):
            pass

    return Work(on_a_loop(read_async) if asynchronous else read, len(items))


def on_a_loop(function):
    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(function())


def shape(name, size):
    """Turns of one shape, in which `size` is the number of spans open, subagents, levels or threads."""
    from turntrace import interaction
    from turntrace_llm import llm_request
    from turntrace_subagent import subagent
    from turntrace_tools import tool

    from .with_turntrace import turn

    def wide():
        with interaction():
            for span in [tool("read").start() for _ in range(size)]:
                span.end()

    async def work():
        await asyncio.sleep(0)
        llm_request("m").end(input_tokens=10, output_tokens=1)

    async def crowded():
        with interaction():
            await asyncio.gather(*(subagent("A").run(work) for _ in range(size)))

    def deep(levels=size):
        with tool("agent"), subagent("A"):
            llm_request("m").end(input_tokens=10, output_tokens=1)
            if levels > 1:
                deep(levels - 1)

    def threaded():
        threads = [threading.Thread(target=lambda: [turn(n) for n in range(400 // size)]) for _ in range(size)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    steps = {
        "open": (wide, size + 1),
        "subagents": (on_a_loop(crowded), 2 * size + 1),
        "levels": (deep, 3 * size),
        "threads": (threaded, 400 * SPANS),
    }
    return Work(*steps[name], configure("disk"))


def form(name, mode="host"):
    """100 spans of one tool in one turn, made in one way."""
    from turntrace import interaction
    from turntrace_tools import tool

    arguments = {"command": "grep -rn total .", "files": [f"src/module_{n}.py" for n in range(20)]}
    decorated, decorated_async = tool("t")(lambda: None), tool("t")(nothing)

    def block():
        with tool("t", arguments=arguments if mode == "content" else None):
            pass

    async def block_async():
        async with tool("t"):
            pass

    async def stream_async():
        async for _ in tool("t").stream(one_item()):
            pass

    forms = {
        "with": block,
        "decorator": decorated,
        "start and end": lambda: tool("t").start().end(),
        "run": lambda: tool("t").run(int),
        "stream": lambda: list(tool("t").stream((1,))),
        "async with": block_async,
        "async decorator": decorated_async,
        "async run": lambda: tool("t").run(nothing),
        "async stream": stream_async,
    }

    async def step():
        with interaction():
            for _ in range(100):
                await forms[name]() if name.startswith("async") else forms[name]()

    return Work(on_a_loop(step), 101, configure(mode))


async def nothing():
    pass


async def one_item():
    yield 1

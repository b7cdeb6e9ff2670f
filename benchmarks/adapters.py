"""The time that each adapter adds to an agent step, beside the usual OpenTelemetry instrumentation of that library.

    make bench-adapters ARGS="[made] [written] [growth] [APP ...]"

A step is a model call and, in a framework, a tool call. What is added is the difference from the same app with no
tracing, and everyone has content off. In `made`, everyone has the same SDK provider, whose exporter discards the spans.
In `written`, ours go to disk, as they do by default, and theirs are encoded as the OTLP exporter would, but not sent.

A client's bare call, streamed or not, gives two spans of ours, a turn and its request, and one of the others'. So there
is also a case in which the app opens a span around every five calls, with whichever library traces it.
"""

import asyncio
import collections
import gc
import importlib
import math
import operator
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import turntrace
from opentelemetry import trace

from . import adapter_apps
from .harness import ROUNDS, Contender, Work, clean_environment, compare, report

OFFLINE = {
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYTHONHASHSEED": "0",
}
OFFICIAL, OPENINFERENCE = "opentelemetry.instrumentation.genai.", "openinference.instrumentation."
OFFICIAL_OPENAI = OFFICIAL + "openai:OpenAIInstrumentor"
PEERS = {
    "openai": {"official": [OFFICIAL_OPENAI], "OpenInference": [OPENINFERENCE + "openai:OpenAIInstrumentor"]},
    "anthropic": {"built-in": [], "OpenInference": [OPENINFERENCE + "anthropic:AnthropicInstrumentor"]},
    "litellm": {"OpenInference": [OPENINFERENCE + "litellm:LiteLLMInstrumentor"]},
    "google_genai": {"OpenInference": [OPENINFERENCE + "google_genai:GoogleGenAIInstrumentor"]},
    "claude_agent_sdk": {"OpenInference": [OPENINFERENCE + "claude_agent_sdk:ClaudeAgentSDKInstrumentor"]},
    "openai_agents": {
        # It leaves the model calls to the client's instrumentor.
        "official": [OFFICIAL + "openai_agents:OpenAIAgentsInstrumentor", OFFICIAL_OPENAI],
        "OpenInference": [OPENINFERENCE + "openai_agents:OpenAIAgentsInstrumentor"],
    },
    "pydantic_ai": {"built-in": []},
    "langgraph": {
        "official": [OFFICIAL + "langchain:LangChainInstrumentor"],
        "OpenInference": [OPENINFERENCE + "langchain:LangChainInstrumentor"],
    },
}
CLIENTS = ("openai", "anthropic", "litellm", "google_genai")
BARE, IN_TURN, STREAMED = CLIENT_CASES = ("", ", in the app's turn", ", streamed")
STEPS, LONG, EARLY, LATE = 5, 500, 10, 490


def trace_with(app, tracing, encoded=False):
    """Returns a function that flushes, and says whether any span has come out."""
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider, export

    batches = []

    class Discard(export.SpanExporter):
        def export(self, spans):
            batches.append(len(encode_spans(spans).SerializeToString() if encoded else spans))
            return export.SpanExportResult.SUCCESS

    provider = TracerProvider()
    provider.add_span_processor(export.BatchSpanProcessor(Discard()))
    if not (encoded and tracing == "ours"):
        trace.set_tracer_provider(provider)
    if tracing not in ("ours", "built-in"):
        os.environ["ANTHROPIC_OPEN_TELEMETRY"] = "false"
    if app == "openai_agents":
        importlib.import_module("agents").set_trace_processors([])  # the default one uploads
    if tracing == "ours":
        turntrace.configure()
    elif (app, tracing) == ("pydantic_ai", "built-in"):
        from pydantic_ai import Agent, InstrumentationSettings

        Agent.instrument_all(InstrumentationSettings(include_content=False))
    os.environ.update({f"OPENINFERENCE_HIDE_{part}": "true" for part in ("INPUTS", "OUTPUTS")})
    for name in PEERS[app].get(tracing, ()):
        module, cls = name.split(":")
        getattr(importlib.import_module(module), cls)().instrument(tracer_provider=provider)

    def flush():
        (turntrace.flush if tracing == "ours" else provider.force_flush)()
        return bool(batches or any(Path().glob(".turntrace/*.jsonl")))

    return flush


def in_turn(run, tracing):
    if tracing == "none":
        return run
    tracer = trace.get_tracer("app")

    async def turn():
        with turntrace.interaction() if tracing == "ours" else tracer.start_as_current_span("turn"):
            await run()

    return turn


def cases_of(app):
    return CLIENT_CASES if app in CLIENTS else ("",)


def prepare(app, tracing, case):
    options = {"stream": True} if case == STREAMED else {}
    run = getattr(adapter_apps, app)(STEPS, lambda step: None, **options)
    return in_turn(run, tracing) if case == IN_TURN else run


def contender(app, tracing, encoded):
    """Each round is of the app's next case. They share a process, since importing a library takes seconds."""
    flushed, loop = trace_with(app, tracing, encoded), asyncio.new_event_loop()
    runs = collections.deque(prepare(app, tracing, case) for case in cases_of(app))

    def end_round():
        assert flushed() == (tracing != "none"), f"{app} is not traced as {tracing} should"
        runs.rotate(-1)

    for run in runs:
        loop.run_until_complete(run())
    gc.freeze()  # a full collection of the imported modules takes longer than a round
    runs.rotate(1)  # the first round is only a warm-up
    return Work(lambda: loop.run_until_complete(runs[0]()), STEPS, end_round)


def made(app, encoded=False):
    contenders = {
        tracing: Contender("benchmarks.adapters:contender", (app, tracing, encoded), env=tuple(OFFLINE.items()))
        for tracing in ("none", "ours", *PEERS[app])
    }
    cases = cases_of(app)
    # What is added is a small difference between large numbers, and a machine's speed drifts. So the rounds are short
    # and many, and each is compared with the untraced round just before it.
    steps = STEPS if app == "litellm" else 2 * STEPS  # its steps take ten times as long
    results = compare(contenders, units=steps, rounds=ROUNDS * 4 * len(cases))
    for number, case in enumerate(cases):
        costs = {tracing: result.costs[number :: len(cases)] for tracing, result in results.items()}
        added = {tracing: list(map(operator.sub, costs[tracing], costs["none"], strict=True)) for tracing in costs}
        ours, bare = statistics.median(added["ours"]), statistics.median(costs["none"])
        for peer in PEERS[app]:
            theirs = statistics.median(added[peer])
            detail = f"{ours:.0f} ± {margin(added['ours']):.0f} against {theirs:.0f} ± {margin(added[peer]):.0f} µs"
            report(f"{app}{case}, against {peer}", ours / theirs, 0.5, f"{detail}, on a step of {bare:.0f}")


def margin(values):
    """Half the width of the median's 95% interval, as the notch of a box plot gives it."""
    low, _, high = statistics.quantiles(values)
    return 1.57 * (high - low) / math.sqrt(len(values))


def written(app):
    made(app, encoded=True)


def count_calls(app, tracing):
    """Prints the function calls in an early step and in a late one, each the median of five."""
    trace_with(app, tracing)
    calls = {}

    def on_step(step):
        def count(frame, event, argument):
            calls[step] = calls.get(step, 0) + (event in ("call", "c_call"))

        sys.setprofile(count if EARLY <= step < EARLY + 5 or LATE <= step < LATE + 5 else None)

    asyncio.new_event_loop().run_until_complete(getattr(adapter_apps, app)(LONG, on_step)())
    print(*(statistics.median(calls[step] for step in range(at, at + 5)) for at in (EARLY, LATE)))


def growth(app):
    """The libraries' own time grows with the history until its noise hides ours, so this counts function calls."""

    def counted(tracing):
        code = f"from benchmarks.adapters import count_calls; count_calls({app!r}, {tracing!r})"
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=clean_environment() | OFFLINE)
        return map(int, done.split()[-2:])

    early, late = (ours - bare for ours, bare in zip(counted("ours"), counted("none"), strict=True))
    report(f"{app}, step {LATE} against step {EARLY}", late / early, 1.1, f"{late} against {early} calls added")


if __name__ == "__main__":
    parts = {
        made: "The time added to a step, to make its spans",
        written: "The time added to a step, to make and write its spans",
        growth: f"The work added to a step, in a turn of {LONG} steps",
    }
    if unknown := set(sys.argv[1:]) - {part.__name__ for part in parts} - set(PEERS):
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. The apps are {', '.join(PEERS)}.")
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        print(f"\n{parts[part]}")
        for app in [app for app in PEERS if app in sys.argv] or PEERS:
            part(app)

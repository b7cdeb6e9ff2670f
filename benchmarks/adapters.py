"""The time that each adapter adds to an agent step, beside the usual OpenTelemetry instrumentation of that library.

    make bench-adapters ARGS="[made] [written] [growth] [APP ...]"

A step is a model call and, in a framework, a tool call. Everyone has content off. What is added is the difference from
the same app with no tracing. In `made`, everyone has the same SDK provider, whose exporter discards the spans. In
`written`, ours go to disk, as they do by default, and theirs are encoded as the OTLP exporter would, but not sent.
"""

import asyncio
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import turntrace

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
STEPS, LONG, EARLY, LATE = 5, 500, 10, 490


def trace_with(app, tracing, encoded=False):
    """Returns a function that flushes, and says whether any span has come out."""
    from opentelemetry import trace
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


def contender(app, tracing, encoded, *options):
    flushed = trace_with(app, tracing, encoded)
    run, loop = getattr(adapter_apps, app)(STEPS, lambda step: None, *options), asyncio.new_event_loop()

    def flush():
        assert flushed() == (tracing != "none"), f"{app} is not traced as {tracing} should"

    return Work(lambda: loop.run_until_complete(run()), STEPS, flush)


def made(app, encoded=False):
    environment = tuple(OFFLINE.items())
    for stream in ([], [True]) if app in CLIENTS else ([],):
        contenders = {
            tracing: Contender("benchmarks.adapters:contender", (app, tracing, encoded, *stream), env=environment)
            for tracing in ("none", "ours", *PEERS[app])
        }
        # What is added is a small difference between large numbers, so the rounds are short and many.
        results = compare(contenders, units=50 if app in CLIENTS else 20, rounds=ROUNDS * 4)
        bare = results.pop("none")
        added = {
            name: statistics.median(traced - plain for traced, plain in zip(result.costs, bare.costs, strict=True))
            for name, result in results.items()
        }
        for peer in PEERS[app]:
            detail = f"{added['ours']:.0f} against {added[peer]:.0f} µs, on a step of {bare.cost:.0f}"
            report(f"{app}{', streamed' * len(stream)}, against {peer}", added["ours"] / added[peer], 0.5, detail)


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
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        print(f"\n{parts[part]}")
        for app in [app for app in PEERS if app in sys.argv] or PEERS:
            part(app)

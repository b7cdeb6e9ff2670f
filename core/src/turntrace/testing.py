"""The `traces` fixture for pytest: spans in memory, a fake clock, and misuse raised instead of logged."""

import os
from collections import defaultdict
from collections.abc import Iterator
from textwrap import dedent
from typing import Any

import pytest
lazy from opentelemetry.sdk.trace import ReadableSpan, TracerProvider, sampling
lazy from opentelemetry.sdk.trace.export import SimpleSpanProcessor
lazy from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
lazy from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from . import _configure, _warnings
from ._model import _outcomes
from ._runtime import _clock, _deferred, _sweeper, _tracing


class Traces:
    def __init__(self) -> None:
        class UnseededIds(RandomIdGenerator):
            """The SDK's own ids repeat when a test seeds `random`, as Hypothesis does."""

            def generate_span_id(self) -> int:
                return int.from_bytes(os.urandom(8)) | 1

            def generate_trace_id(self) -> int:
                return int.from_bytes(os.urandom(16)) | 1

        self.now = 1_700_000_000 * 10**9
        """The fake clock, in nanoseconds. Only `advance` moves it."""
        self.provider = TracerProvider(sampler=sampling.DEFAULT_ON, shutdown_on_exit=False, id_generator=UnseededIds())
        self._exporter = InMemorySpanExporter()
        self._order: dict[int, int] = {}
        order = self._order

        class InOrderOfStart(SimpleSpanProcessor):
            def on_start(self, span: Any, parent_context: Any = None) -> None:
                order[span.context.span_id] = len(order)

        self.provider.add_span_processor(InOrderOfStart(self._exporter))

    def configure(self, **settings: Any) -> None:
        """The same as `turntrace.configure`, which under this fixture also records here."""
        _configure.configure(**settings)

    def advance(self, seconds: float) -> None:
        """Move the clock on, and sweep what has then been idle for its TTL."""
        _sweeper.sweep_idle()
        self.now += round(seconds * 1e9)
        _sweeper.sweep_idle()

    @property
    def spans(self) -> list[ReadableSpan]:
        """The SDK spans that have ended, in order of start."""
        _deferred.finish_queued()
        return sorted(self._exporter.get_finished_spans(), key=lambda span: self._order[span.context.span_id])

    def find(self, type_name: str) -> list[ReadableSpan]:
        return [span for span in self.spans if (span.attributes or {}).get("turntrace.type") == type_name]

    def one(self, type_name: str) -> ReadableSpan:
        found = self.find(type_name)
        assert len(found) == 1, f"{len(found)} spans of type {type_name} in\n{self.tree()}"
        return found[0]

    def tree(self, *keys: str) -> str:
        """A row for each span: its type, name, any outcome but `completed`, and the attributes that are asked for."""
        spans = self.spans
        ended = {span.context.span_id for span in spans}
        children = defaultdict(list)
        for span in spans:
            children[span.parent.span_id if span.parent and span.parent.span_id in ended else None].append(span)
        rows, waiting = [], [(0, span) for span in reversed(children[None])]
        while waiting:
            depth, span = waiting.pop()
            rows.append("  " * depth + _row(span, keys))
            waiting += [(depth + 1, child) for child in reversed(children[span.context.span_id])]
        return "\n".join(rows)

    def assert_tree(self, expected: str, *keys: str) -> None:
        """Compare `tree(*keys)` with an indented block of text."""
        __tracebackhide__ = True
        assert self.tree(*keys) == dedent(expected).strip()


def _row(span: ReadableSpan, keys: tuple[str, ...]) -> str:
    attributes: dict[str, Any] = dict(span.attributes or {})
    words = [attributes.get("turntrace.type", span.name)]
    name_keys = ("gen_ai.tool.name", "gen_ai.agent.name", "gen_ai.request.model", "hook_event")
    words += [attributes[key] for key in name_keys if key in attributes][:1]
    words += ["(continued)"] * ("turntrace.resumes" in attributes) + ["(linked)"] * bool(span.links)
    words += [f"[{value}]" for key, value in attributes.items() if key.endswith(".outcome")]
    words += [f"{key}={attributes[key]}" for key in keys if key in attributes]
    return " ".join(map(str, words))


@pytest.fixture
def traces(monkeypatch: pytest.MonkeyPatch) -> Iterator[Traces]:
    """Record this test's turntrace spans in memory, on a fake clock."""
    for variable in [name for name in os.environ if name.startswith("TURNTRACE_") or name == "TRACEPARENT"]:
        monkeypatch.delenv(variable)
    recording, before = Traces(), _tracing.active
    monkeypatch.setattr(_warnings, "reported", set())
    monkeypatch.setattr(_warnings, "strict", True)
    monkeypatch.setattr(_outcomes, "control_flow", dict(_outcomes.control_flow))
    monkeypatch.setattr(_clock, "wall", lambda: recording.now)
    monkeypatch.setattr(_clock, "monotonic", lambda: recording.now)
    monkeypatch.setattr(_configure, "default_tracer_provider", recording.provider)
    recording.configure()
    yield recording
    _sweeper.abort_all()
    _deferred.finish_queued()
    _tracing.activate(before)

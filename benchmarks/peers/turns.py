"""The baseline's turns as data, so that every peer writes the very same tree and attributes."""

import pickle
from collections import defaultdict
from types import SimpleNamespace

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks import by_hand


def save(path, count=50):
    """Write a list of root nodes. A node has `name`, `type`, `attributes` and `children`."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    for n in range(count):
        by_hand.turn(n)
    children = defaultdict(list)
    for span in exporter.get_finished_spans():
        node = SimpleNamespace(
            name=span.name,
            type=span.attributes["turntrace.type"],
            attributes=dict(span.attributes),
            children=children[span.context.span_id],
        )
        children[span.parent and span.parent.span_id].append(node)
    path.write_bytes(pickle.dumps(children[None]))

"""OpenInference's own tracer. Attributes are set on the open span: given at the start, they are masked twice."""

from openinference.instrumentation import TracerProvider

from .official import export_from

KINDS = {"interaction": "agent", "subagent": "agent", "llm_request": "llm", "tool": "tool"}

provider = export_from(TracerProvider())
tracer, flush = provider.get_tracer("agent"), provider.force_flush


def turn(node):
    with tracer.start_as_current_span(node.name, openinference_span_kind=KINDS.get(node.type, "chain")) as span:
        span.set_attributes(node.attributes)
        for child in node.children:
            turn(child)

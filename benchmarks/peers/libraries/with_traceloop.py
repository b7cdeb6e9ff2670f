"""Traceloop: its decorators, and `track_llm_call`. They take no attributes, so those go on the current span."""

from contextlib import redirect_stdout

from opentelemetry import trace
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, task, tool, workflow
from traceloop.sdk.tracing.manual import track_llm_call

with redirect_stdout(None):  # its greeting would land in the table
    Traceloop.init(app_name="agent", telemetry_enabled=False)
flush = trace.get_tracer_provider().force_flush


def body(node):
    trace.get_current_span().set_attributes(node.attributes)
    for child in node.children:
        turn(child)


def request(node):
    with track_llm_call(vendor=node.attributes["gen_ai.provider.name"], type="chat"):
        body(node)


STEPS = {
    "interaction": workflow(name="interaction")(body),
    "llm_request": request,
    "tool": tool(name="tool")(body),
    "subagent": agent(name="Explore")(body),
    **{name: task(name=name)(body) for name in ("tool.blocked_on_user", "hook", "tool.execution")},
}


def turn(node):
    STEPS[node.type](node)

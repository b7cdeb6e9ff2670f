"""The baseline: the spans of `with_turntrace.turn`, attribute for attribute, written by hand on the SDK."""

from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

SPANS = 12
SESSION = {"session.id": "session-1"}
INSIDE = {"turntrace.subagent.id": "agent-1", "turntrace.subagent.name": "Explore"}
tracer = trace.get_tracer("by-hand")


def opened(type_name, attributes, kind=SpanKind.INTERNAL):
    attributes = {"turntrace.type": type_name, **SESSION, **attributes}
    return tracer.start_as_current_span(f"turntrace.{type_name}", kind=kind, attributes=attributes)


def request(n, inside):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.conversation.id": "session-1",
        **inside,
    }
    with opened("llm_request", attributes, SpanKind.CLIENT) as span:
        cost = round((1000 + n % 5000) * 2.5e-6 + 80 * 1e-5, 12)
        span.set_attributes(
            {
                "gen_ai.usage.input_tokens": 1000 + n % 5000,
                "gen_ai.usage.output_tokens": 80,
                "turntrace.cost_usd": cost,
                "turntrace.cost_source": "list",
            }
        )
        span.set_status(StatusCode.OK)
    return cost


def tool(name, call_id, inside):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
    return opened("tool", {**attributes, **inside})


def leaf(type_name, attributes):
    with opened(type_name, attributes) as span:
        span.set_status(StatusCode.OK)


def totals(span, n, calls, cost):
    span.set_attributes(
        {
            "turntrace.usage.input_tokens": calls * (1000 + n % 5000),
            "turntrace.usage.output_tokens": calls * 80,
            "turntrace.usage.cost_usd": cost,
        }
    )
    span.set_status(StatusCode.OK)


def turn(n):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "session-1"}
    with opened("interaction", {**agent, "gen_ai.agent.name": "main", "turntrace.prompt_id": f"prompt-{n}"}) as root:
        cost = request(n, {})
        with tool("bash", f"call-{n}-1", {}) as call:
            with opened("tool.blocked_on_user", {"tool.name": "bash"}) as wait:
                wait.set_attributes({"decision": "proceed_once", "source": "cli"})
                wait.set_status(StatusCode.OK)
            leaf("hook", {"hook_event": "PreToolUse", "hook_name": "lint", "tool.name": "bash"})
            leaf("tool.execution", {"tool.name": "bash"})
            leaf("hook", {"hook_event": "PostToolUse", "hook_name": "format", "tool.name": "bash"})
            call.set_status(StatusCode.OK)
        with tool("agent", f"call-{n}-2", {}) as call:
            attributes = {
                **agent,
                **INSIDE,
                "gen_ai.provider.name": "turntrace",
                "gen_ai.agent.id": "agent-1",
                "gen_ai.agent.name": "Explore",
                "turntrace.subagent.invocation_kind": "foreground",
                "turntrace.subagent.is_built_in": False,
                "turntrace.subagent.depth": 0,
            }
            with opened("subagent", attributes) as subagent:
                request(n, INSIDE)
                with tool("read", f"call-{n}-3", INSIDE) as inner:
                    leaf("tool.execution", {"tool.name": "read", **INSIDE})
                    inner.set_status(StatusCode.OK)
                subagent.set_attribute("turntrace.subagent.status", "completed")
                totals(subagent, n, 1, cost)
            call.set_status(StatusCode.OK)
        totals(root, n, 2, 2 * cost)

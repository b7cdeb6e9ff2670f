"""opentelemetry-util-genai. It has no type for a wait, a hook or an execution: those five are plain SDK spans."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.util.genai.handler import TelemetryHandler

from .official import export_from

provider = export_from(TracerProvider())
handler, tracer, flush = TelemetryHandler(), provider.get_tracer("agent"), provider.force_flush


def opened(node):
    if "gen_ai.operation.name" not in node.attributes:
        return tracer.start_as_current_span(node.name, attributes=node.attributes)
    rest = dict(node.attributes)
    del rest["gen_ai.operation.name"]
    if node.type == "llm_request":
        invocation = handler.inference(
            rest.pop("gen_ai.provider.name"),
            request_model=rest.pop("gen_ai.request.model"),
            conversation_id=rest.pop("gen_ai.conversation.id"),
        )
        invocation.input_tokens = rest.pop("gen_ai.usage.input_tokens")
        invocation.output_tokens = rest.pop("gen_ai.usage.output_tokens")
    elif node.type == "tool":
        invocation = handler.tool(rest.pop("gen_ai.tool.name"), tool_call_id=rest.pop("gen_ai.tool.call.id"))
    else:
        invocation = handler.invoke_local_agent(
            agent_name=rest.pop("gen_ai.agent.name"), conversation_id=rest.pop("gen_ai.conversation.id")
        )
    invocation.attributes.update(rest)
    return invocation


def turn(node):
    with opened(node):
        for child in node.children:
            turn(child)

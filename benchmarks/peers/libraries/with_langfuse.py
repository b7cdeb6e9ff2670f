"""Langfuse's observations. The model, usage and cost have fields of their own; the other attributes are metadata."""

from langfuse import Langfuse

TYPES = {"interaction": "agent", "subagent": "agent", "llm_request": "generation", "tool": "tool"}

langfuse = Langfuse(public_key="pk-benchmark", secret_key="sk-benchmark")
flush = langfuse.flush


def fields(node):
    if node.type != "llm_request":
        return {"metadata": node.attributes}
    rest = dict(node.attributes)
    usage = {"input": rest.pop("gen_ai.usage.input_tokens"), "output": rest.pop("gen_ai.usage.output_tokens")}
    return {
        "model": rest.pop("gen_ai.request.model"),
        "usage_details": usage,
        "cost_details": {"total": rest.pop("turntrace.cost_usd")},
        "metadata": rest,
    }


def turn(node):
    with langfuse.start_as_current_observation(name=node.name, as_type=TYPES.get(node.type, "span"), **fields(node)):
        for child in node.children:
            turn(child)

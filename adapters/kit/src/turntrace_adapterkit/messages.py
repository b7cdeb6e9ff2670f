"""Messages in the JSON shape of the GenAI conventions, from the shapes of OpenAI's and Anthropic's APIs.

Each function takes dicts and the clients' objects alike. Call those that read content only while `capturing(span)`.
"""

import json
from collections.abc import Sequence
from typing import Any

from turntrace import Span

Json = dict[str, Any]
_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "tool_call"),
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    "refusal": "content_filter",
}


def capturing(span: Span) -> bool:
    return span.on and span.config.gate.capture_content


def get(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def fields_of(value: Any) -> Json:
    """All of an object's fields, for looking up several that may be missing: that is slow on a pydantic model."""
    if isinstance(value, dict):
        return value
    declared: Json = getattr(value, "__dict__", {})
    extra = getattr(value, "model_extra", None)
    return {**declared, **extra} if extra else declared


def listed(value: Any) -> Sequence[Any]:
    """Never an iterator's items: reading them would take them from the request."""
    return value if isinstance(value, (list, tuple)) else ()


def joined(pieces: Sequence[Any], name: str) -> str:
    """The text that the pieces of a stream have under one name."""
    return "".join(part for piece in pieces if isinstance(part := get(piece, name), str))


def text(content: str) -> Json:
    return {"type": "text", "content": content}


def reasoning(content: str) -> Json:
    return {"type": "reasoning", "content": content}


def tool_call(call_id: str | None, name: str | None, arguments: Any) -> Json:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError, RecursionError:
        parsed = arguments  # models do write broken JSON
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": parsed}


def tool_result(call_id: str | None, response: Any) -> Json:
    return {"type": "tool_call_response", "id": call_id, "response": response}


def output(parts: list[Json], finish_reason: str | None) -> Json:
    """One output message. Without a reason, it was cut short."""
    reason = finish_reason or "error"
    return {"role": "assistant", "parts": parts, "finish_reason": _FINISH_REASONS.get(reason, reason)}


def inputs(items: Any) -> list[Json]:
    """A prompt, Chat Completions or Anthropic messages, or Responses items."""
    if isinstance(items, str):
        return [{"role": "user", "parts": [text(items)]}]
    return [{"role": _role(item), "parts": parts_of(item)} for item in listed(items)]


def parts_of(item: Any) -> list[Json]:
    """The parts of one message or Responses item."""
    role, content = get(item, "role"), get(item, "content")
    if role is None:
        return parts([item])
    if role == "tool":
        return [tool_result(get(item, "tool_call_id"), _result(content))]
    found = [reasoning(thought)] if (thought := get(item, "reasoning_content")) else []
    found += parts(content or get(item, "refusal"))
    for call in listed(get(item, "tool_calls")):
        called = get(call, "function") or get(call, "custom")
        found.append(tool_call(get(call, "id"), get(called, "name"), get(called, "arguments") or get(called, "input")))
    return found


def parts(content: Any) -> list[Json]:
    """A text, or a list of content blocks."""
    if isinstance(content, str):
        return [text(content)] if content else []
    return [_part(block) for block in listed(content)]


def tools(definitions: Any) -> list[Json]:
    return [_tool(get(tool, "function") or get(tool, "custom") or tool, tool) for tool in listed(definitions)]


def _tool(inner: Any, tool: Any) -> Json:
    kind = get(tool, "type") or "function"
    known = {
        "type": kind,
        "name": get(inner, "name") or kind,
        "description": get(inner, "description"),
        "parameters": get(inner, "parameters") or get(inner, "input_schema"),
    }
    return {key: value for key, value in known.items() if value}  # the rest may hold an MCP server's credentials


def _role(item: Any) -> str:
    return get(item, "role") or ("tool" if str(get(item, "type")).endswith("_output") else "assistant")


def _result(content: Any) -> Any:
    return parts(content) if listed(content) else content


def _part(block: Any) -> Json:
    kind = str(get(block, "type"))
    match kind:
        case "text" | "input_text" | "output_text" | "refusal":
            return text(get(block, "text") or get(block, "refusal") or "")
        case "thinking":
            return reasoning(get(block, "thinking") or "")
        case "reasoning":
            steps = listed(get(block, "content")) or listed(get(block, "summary"))
            return reasoning("\n".join(get(step, "text") or "" for step in steps))
        case "function_call" | "custom_tool_call" | "tool_use":
            arguments = get(block, "arguments" if kind == "function_call" else "input")
            return tool_call(get(block, "call_id") or get(block, "id"), get(block, "name"), arguments)
        case "function_call_output" | "custom_tool_call_output":
            return tool_result(get(block, "call_id"), _result(get(block, "output")))
        case "tool_result":
            return tool_result(get(block, "tool_use_id"), _result(get(block, "content")))
        case "image" | "image_url" | "input_image":
            source = get(block, "image_url") or get(block, "source")
            url = source if isinstance(source, str) else get(source, "url")
            if url and not url.startswith("data:"):
                return {"type": "uri", "modality": "image", "uri": url}
    return {"type": kind}  # inline media would crowd out the conversation

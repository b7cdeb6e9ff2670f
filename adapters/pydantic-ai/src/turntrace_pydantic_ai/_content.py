"""Messages in the shape of the GenAI conventions. Converting costs time, so ask `capturing` first."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse
from turntrace_adapterkit import messages
from turntrace_adapterkit.messages import Json

_ROLES = {"system-prompt": "system", "user-prompt": "user", "tool-return": "tool"}


def inputs(history: Sequence[ModelMessage]) -> list[Json]:
    converted = []
    for message in history:
        if isinstance(message, ModelResponse):
            converted.append({"role": "assistant", "parts": _parts(message.parts)})
            continue
        for role, parts in groupby(message.parts, _role):
            if role:
                converted.append({"role": role, "parts": _parts(parts)})
    return converted


def outputs(response: ModelResponse) -> list[Json]:
    usual = "tool_call" if response.tool_calls else "stop"
    reason = response.finish_reason or (usual if response.state == "complete" else None)
    return [messages.output(_parts(response.parts), reason)]


def _role(part: Any) -> str | None:
    if part.part_kind == "retry-prompt":
        return "tool" if part.tool_name else "user"
    return _ROLES.get(part.part_kind)


def _parts(parts: Iterable[Any]) -> list[Json]:
    return [*_part(part) for part in parts]


def _part(part: Any) -> list[Json]:
    match part.part_kind:
        case "text" | "system-prompt":
            return [messages.text(part.content)]
        case "thinking":
            return [messages.reasoning(part.content)]
        case "user-prompt":
            return [_item(item) for item in ([part.content] if isinstance(part.content, str) else part.content)]
        case "tool-call" | "builtin-tool-call":
            return [messages.tool_call(part.tool_call_id, part.tool_name, part.args)]
        case "tool-return" | "builtin-tool-return":
            return [messages.tool_result(part.tool_call_id, part.model_response_str())]
        case "retry-prompt":
            said = part.model_response()
            return [messages.tool_result(part.tool_call_id, said) if part.tool_name else messages.text(said)]
    return [{"type": part.part_kind}]


def _item(item: Any) -> Json:
    if isinstance(item, str):
        return messages.text(item)
    if item.kind == "text-content":
        return messages.text(item.content)
    if item.kind.endswith("-url") and not item.url.startswith("data:"):
        return {"type": "uri", "modality": item.kind.removesuffix("-url"), "uri": item.url}
    return {"type": item.kind}  # inline media would crowd out the conversation

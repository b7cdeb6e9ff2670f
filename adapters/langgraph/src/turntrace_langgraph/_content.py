"""LangChain's messages in the form of the GenAI conventions. Used only while content is captured."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.prompt_values import PromptValue
from turntrace import Span

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def is_wanted(span: Span) -> bool:
    return span.on and span.config.gate.capture_content


def of_state(state: Any, only_last: bool = False) -> list[Any] | None:
    """A graph's input or output, if it has messages."""
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if not messages:
        return None
    messages = messages if isinstance(messages, list) else [messages]
    return of_messages(messages[-1:] if only_last else messages)


def of_prompt(prompt: Any) -> list[Any] | None:
    if isinstance(prompt, PromptValue):
        return of_messages(prompt.to_messages())
    if isinstance(prompt, str):
        return of_messages([prompt])
    is_batch = all(isinstance(item, list) for item in prompt)
    return of_messages([message for item in prompt for message in item] if is_batch else prompt)


def of_messages(messages: Iterable[Any]) -> list[Any] | None:
    try:
        return [_message(message) for message in convert_to_messages(messages)]
    except (ValueError, NotImplementedError):  # a graph may keep anything under that name
        return None


def of_arguments(tool: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that the model gave, without the state, store and runtime that LangGraph adds."""
    given = tool.args
    return {name: value for name, value in arguments.items() if name in given}


def _message(message: Any) -> dict[str, Any]:
    if message.type == "tool":
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.content}]
    else:
        parts = [_part(block) for block in message.content_blocks]
    converted = {"role": getattr(message, "role", None) or _ROLES.get(message.type, message.type), "parts": parts}
    if reason := message.response_metadata.get("finish_reason") or message.response_metadata.get("stop_reason"):
        converted["finish_reason"] = reason
    return converted


def _part(block: dict[str, Any]) -> dict[str, Any]:
    kind = block["type"]
    if kind in ("text", "reasoning"):
        return {"type": kind, "content": block.get(kind, "")}
    if kind in ("tool_call", "tool_call_chunk"):
        return {"type": "tool_call", "id": block.get("id"), "name": block.get("name"), "arguments": block.get("args")}
    return block

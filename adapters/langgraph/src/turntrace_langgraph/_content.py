"""LangChain's messages in the form of the GenAI conventions. Used only while content is captured."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.prompt_values import PromptValue
from turntrace_adapterkit.messages import output, reasoning, text, tool_call, tool_result

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def of_state(state: Any, is_output: bool = False) -> list[Any] | None:
    """A graph's input or output, if it has messages."""
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if not messages:
        return None
    messages = messages if isinstance(messages, list) else [messages]
    return of_answers(messages[-1:]) if is_output else of_messages(messages)


def of_prompt(prompt: Any) -> list[Any] | None:
    if isinstance(prompt, PromptValue):
        return of_messages(prompt.to_messages())
    if isinstance(prompt, str):
        return of_messages([prompt])
    is_batch = all(isinstance(item, list) for item in prompt)
    return of_messages([*messages for messages in prompt] if is_batch else prompt)


def of_messages(messages: Iterable[Any]) -> list[Any] | None:
    try:
        return [_message(message) for message in convert_to_messages(messages)]
    except ValueError, NotImplementedError:  # a graph may keep anything under that name
        return None


def of_answers(messages: list[Any], is_whole: bool = True) -> list[Any] | None:
    """Unlike the messages of a prompt, each of these has a finish reason."""
    answers = []
    for given, message in zip(messages, of_messages(messages) or (), strict=False):
        usual = "tool_call" if getattr(given, "tool_calls", None) else "stop"
        reason = finish_reason(given) or (usual if is_whole else None)
        answers.append({**output(message["parts"], reason), "role": message["role"]})
    return answers or None


def of_arguments(tool: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that the model gave, without the state, store and runtime that LangGraph adds."""
    given = tool.args
    return {name: value for name, value in arguments.items() if name in given}


def _message(message: Any) -> dict[str, Any]:
    if message.type == "tool":
        return {"role": "tool", "parts": [tool_result(message.tool_call_id, message.content)]}
    parts = [_part(block) for block in message.content_blocks]
    return {"role": getattr(message, "role", None) or _ROLES.get(message.type, message.type), "parts": parts}


def finish_reason(message: Any) -> str | None:
    about: dict[str, str] = getattr(message, "response_metadata", {})
    return about.get("finish_reason") or about.get("stop_reason")


def _part(block: dict[str, Any]) -> dict[str, Any]:
    match block["type"]:
        case "text":
            return text(block.get("text", ""))
        case "reasoning":
            return reasoning(block.get("reasoning", ""))
        case "tool_call" | "tool_call_chunk":
            return tool_call(block.get("id"), block.get("name"), block.get("args"))
    return {"type": block["type"]}  # inline media would crowd out the conversation

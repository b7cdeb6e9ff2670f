"""Captured prompts, arguments and results, laid out to be read. Nothing is left out, reordered or rounded."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from turntrace_analysis import WITHHELD

CUT_KEY = "turntrace.content.cut"
_LONG = 160  # characters, past which any text needs room of its own
_CONTENT_KEY = re.compile(r"(^|[._])(arguments|args|result|instructions|prompt|completion|(in|out)put(\.value)?)$")
# Some conventions spread messages over many attributes, such as llm.input_messages.0.message.role.
_SPREAD_KEY = re.compile(r"(.*(?:messages|prompt|completion))\.(\d{1,6})\.(?:message\.)?(.+)")
_LOOKS_LIKE_JSON = re.compile(r'(null|true|false|-?[\d.]+([eE][-+]?\d+)?|["\[{|].*|)', re.DOTALL)
_TEXT_KEYS = ("content", "text")


class Part(NamedTuple):
    label: str
    """Such as `tool call · search · call_1`. Plain text has none."""
    text: str


class Message(NamedTuple):
    role: str
    """Empty for content that is no conversation, such as a tool's arguments."""
    parts: tuple[Part, ...]


class _Number(str):
    """A number as the JSON spelled it."""

    __slots__ = ()


def separate(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Message]]]:
    """The attributes that are short facts, and the others as messages, with conversations first."""
    facts: dict[str, Any] = {}
    content: dict[str, list[Message]] = {}
    spread: dict[str, dict[int, dict[str, Any]]] = {}
    for key, value in attributes.items():
        if not isinstance(value, str | list | dict) or value == WITHHELD:
            facts[key] = value
        elif found := _SPREAD_KEY.fullmatch(key):
            spread.setdefault(found[1], {}).setdefault(int(found[2]), {})[found[3]] = value
        elif _is_content(key, value):
            content[key] = messages_of(value)
        else:
            facts[key] = value
    for key, numbered in spread.items():
        content[key] = [*content.get(key, ()), *(_message(numbered[number]) for number in sorted(numbered))]
    return facts, dict(sorted(content.items(), key=lambda item: not any(message.role for message in item[1])))


def _is_content(key: str, value: str | list[Any] | dict[str, Any]) -> bool:
    if isinstance(value, str):
        return len(value) > _LONG or "\n" in value or value.startswith(("{", "[{")) or bool(_CONTENT_KEY.search(key))
    return isinstance(value, dict) or any(isinstance(item, dict | list) or len(str(item)) > _LONG for item in value)


def messages_of(value: Any) -> list[Message]:
    try:
        return _conversation(_parsed(value))
    except RecursionError:
        return [Message("", (Part("", str(value)),))]


def _conversation(value: Any) -> list[Message]:
    if _has_role(value):
        return [_message(value)]
    if isinstance(value, list) and any(map(_has_role, value)):
        return [_message(item) if _has_role(item) else Message("", tuple(_parts(item))) for item in value]
    if isinstance(value, dict) and isinstance(inner := value.get("messages"), list) and any(map(_has_role, inner)):
        rest = {key: item for key, item in value.items() if key != "messages"}
        return _conversation(inner) + (_conversation(rest) if rest else [])
    if isinstance(value, list) and value and all(isinstance(item, dict) and _is_text(item) for item in value):
        return [Message("", tuple(_parts(value)))]
    return [Message("", (Part("", _body(value)),))]


def _has_role(value: Any) -> bool:
    """Whether it is a message. A tool's arguments may have a `role` too, but nothing that is said."""
    if not isinstance(value, dict) or type(value.get("role")) is not str:
        return False
    return any(key in value for key in (*_TEXT_KEYS, "parts", "tool_calls"))


def _is_text(part: dict[str, Any]) -> bool:
    return part.get("type", "text") in ("text", "input_text", "output_text") and any(key in part for key in _TEXT_KEYS)


def _message(fields: dict[str, Any]) -> Message:
    parts: list[Part] = []
    rest = {}
    for key, value in fields.items():
        if key in (*_TEXT_KEYS, "parts", "tool_calls"):
            parts += _parts(value)
        elif key != "role":
            rest[key] = _parsed(value)
    if rest:
        parts.append(Part("also", _body(rest)))
    return Message(str(fields.get("role", "")), tuple(parts))


def _parts(value: Any) -> Iterator[Part]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield _part(dict(item))
        elif item is not None:
            yield Part("", _body(item))


def _part(fields: dict[str, Any]) -> Part:
    """What names the part goes into its label, and all else into its text."""
    function = fields.get("function")
    if fields.get("type") == "function" and isinstance(function, dict) and function.keys().isdisjoint(fields):
        del fields["function"]  # OpenAI nests a call's name and arguments
        fields |= function | {"type": "tool_call"}
    is_text = _is_text(fields)
    keys = [key for key in ("type", "name", "id", "call_id", "tool_use_id") if type(fields.get(key)) is str]
    names = [fields.pop(key).replace("_", " ") if key == "type" else fields.pop(key) for key in keys]
    label = "" if is_text and keys in ([], ["type"]) else " · ".join(names)
    if len(fields) == 1 and fields.keys() <= {*_TEXT_KEYS, "arguments", "input", "response", "result", "output"}:
        [only] = fields.values()
        return Part(label, _body(only if is_text else _parsed(only)))
    return Part(label, _body(fields if is_text else {key: _parsed(value) for key, value in fields.items()}))


def _parsed(value: Any) -> Any:
    """The object or array that a text holds as JSON, or else the value as it is."""
    if type(value) is not str or not value.startswith(("{", "[")):
        return value
    try:
        return json.loads(
            value, parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=_without_repeats
        )
    except ValueError:
        return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would hide a value")
    return fields


def _body(value: Any) -> str:
    text = value if type(value) is str else "\n".join(_outline(value))
    return text.encode("utf-8", "replace").decode()  # JSON can spell half of a surrogate pair


def _outline(value: Any) -> list[str]:
    """The lines of a value in the manner of YAML, so that its texts need no escapes."""
    if isinstance(value, dict) and value:
        return [line for key, item in value.items() for line in _entry(f"{key}:", item)]
    if isinstance(value, list) and value:
        return [line for item in value for line in _entry("-", item)]
    if type(value) is str:
        is_ambiguous = value != value.strip() or _LOOKS_LIKE_JSON.fullmatch(value)
        return [f'"{value}"' if is_ambiguous else value]
    return [value if isinstance(value, _Number) else json.dumps(value)]


def _entry(head: str, value: Any) -> list[str]:
    if isinstance(value, str) and "\n" in value:
        return [f"{head} |", *(f"  {line}" for line in value.split("\n"))]
    first, *others = lines = _outline(value)
    if head == "-" or not (value and isinstance(value, dict | list)):
        return [f"{head} {first}", *(f"  {line}" for line in others)]
    return [head, *(f"  {line}" for line in lines)]

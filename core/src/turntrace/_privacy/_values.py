"""Turning any Python value into one that every exporter can write."""

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

MAX_CHARS = 65536
MAX_ITEMS = 1024
_MAX_DEPTH = 32
_MAX_NODES = 100_000


def mend(value: Any) -> Any:
    """An attribute value: text, a number, a truth value, or a tuple of one of these. The rest becomes JSON."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() and len(value) <= MAX_CHARS else mend_text(value, MAX_CHARS)
    if (kind is int and -(2**63) <= value < 2**63) or kind is bool or (kind is float and math.isfinite(value)):
        return value
    value = plain(value)
    if isinstance(value, list) and len({type(item) for item in value}) < 2:
        items = value[:MAX_ITEMS]
        if all(isinstance(item, str | int | float) for item in items) and sum(len(str(i)) for i in items) <= MAX_CHARS:
            return tuple(items)
    return mend(value) if isinstance(value, str | int | float) else as_json(value, MAX_CHARS)


def mend_text(text: str, limit: int) -> str:
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return text.encode("utf-8", "replace").decode()  # a lone surrogate would cost a whole batch


def plain(value: Any) -> Any:
    """A deep copy made of JSON's types alone."""
    path: set[int] = set()
    budget = _MAX_NODES  # shared references can make a small object unfold without end

    def copy(value: Any) -> Any:
        nonlocal budget
        budget -= 1
        if type(value) is str and value.isascii():
            return value
        if id(value) in path or len(path) > _MAX_DEPTH or budget < 0:
            return "…"
        path.add(id(value))
        try:
            return convert(value)
        except Exception:
            return f"<{type(value).__name__}>"
        finally:
            path.discard(id(value))

    def convert(value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, enum.Enum):
            return copy(value.value)
        if isinstance(value, int):
            return int(value) if -(2**63) <= value < 2**63 else str(int(value))
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(float(value))
        if isinstance(value, bytes | bytearray):
            return value.decode("utf-8", "replace")
        if isinstance(value, Mapping):
            return {str(copy(key)): copy(item) for key, item in value.items() if budget > 0}
        if isinstance(value, list | tuple | set | frozenset):
            return [copy(item) for item in value if budget > 0]
        if hasattr(type(value), "model_dump"):  # the model clients' and frameworks' messages
            return copy(value.model_dump(exclude_none=True, warnings=False))
        if dataclasses.is_dataclass(value):
            return {field.name: copy(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr}
        return str(value).encode("utf-8", "replace").decode()

    return copy(value)


def as_json(value: Any, limit: int) -> str:
    """JSON for a `plain` value, still valid when it has to be cut to fit the limit."""
    room = limit
    while len(text := json.dumps(value, ensure_ascii=False, separators=(",", ":"))) > limit and room > 1:
        room = room * 3 // 4
        value = _trim(value, room)
    return text if len(text) <= limit else '"…"'


def _trim(value: Any, room: int) -> Any:
    items = room // 16 + 1
    if isinstance(value, str):
        return value if len(value) <= room else value[:room] + "…"
    if isinstance(value, list):
        return [_trim(item, room) for item in value[-items:]]  # the latest messages matter most
    if isinstance(value, dict):
        return {_trim(key, room): _trim(item, room) for key, item in list(value.items())[:items]}
    return value

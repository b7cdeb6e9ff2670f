"""Turning any Python value into one that every exporter can write."""

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

from .._warnings import reraise_interruption

WITHHELD = "…"
MAX_CHARS = 65536
MAX_CACHED, MAX_CACHED_CHARS = 10_000, 256
_MAX_ITEMS = 1024
_MAX_DEPTH = 32
_MAX_NODES = 100_000
_MIN_INT, _MAX_INT = -(2**63), 2**63 - 1
_MAX_INT_BITS = 4096  # Python refuses to print an integer of a few thousand digits


class Gated(str):
    """Text that has passed the gate, so that it is left alone when it meets the gate again on the way out."""

    __slots__ = ()


class CutContent(Gated):
    """Captured content of which a part was left out."""

    __slots__ = ()


def sanitize(value: Any) -> Any:
    """An attribute value: text, a number, a boolean, or a tuple of one of these. Anything else becomes JSON."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() and len(value) <= MAX_CHARS else sanitize_text(value, MAX_CHARS)
    if kind is bool or (kind is int and _MIN_INT <= value <= _MAX_INT) or (kind is float and math.isfinite(value)):
        return value
    if kind in (tuple, list) and len(value) == 1 and type(value[0]) is str:
        return (sanitize(value[0]),)  # every model call has one, its finish reason, and a deep copy is slow
    value = JsonCopier().copy(value)
    if isinstance(value, list) and _is_array(value[:_MAX_ITEMS]):
        return tuple(value[:_MAX_ITEMS])
    if type(value) is int and not _fits_64_bits(value):
        return str(value)
    if isinstance(value, str | int | float):
        return sanitize(value)
    return to_json(value, MAX_CHARS)[0]


def sanitize_text(text: str, limit: int) -> str:
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return text.encode("utf-8", "replace").decode()  # a lone surrogate would cost a whole batch


def _fits_64_bits(number: int) -> bool:
    return _MIN_INT <= number <= _MAX_INT


def _is_array(items: list[Any]) -> bool:
    """Whether OpenTelemetry takes these items as an array."""
    kinds = set(map(type, items))
    if kinds == {str}:
        return sum(map(len, items)) <= MAX_CHARS
    if kinds == {int}:
        return all(map(_fits_64_bits, items))
    return kinds in ({float}, {bool}, set())


class JsonCopier:
    """Makes deep copies out of JSON's types alone, within a budget."""

    def __init__(self) -> None:
        self.has_cut = False
        self._path: set[int] = set()
        self._budget = _MAX_NODES  # shared references can make a small object unfold without end

    def copy(self, value: Any) -> Any:
        self._budget -= 1
        if type(value) is str and value.isascii():
            return value
        if id(value) in self._path or len(self._path) > _MAX_DEPTH or self._budget < 0:
            self.has_cut = True
            return "…"
        self._path.add(id(value))
        try:
            return self._convert(value)
        except Exception as error:
            reraise_interruption(error)
            return f"<{type(value).__name__}>"
        finally:
            self._path.discard(id(value))

    def _has_room(self) -> bool:
        if self._budget <= 0:
            self.has_cut = True
        return self._budget > 0

    def _convert(self, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        if isinstance(value, int):
            return int(value) if value.bit_length() <= _MAX_INT_BITS else "<int>"
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(float(value))
        if isinstance(value, bytes | bytearray):
            return value.decode("utf-8", "replace")
        if isinstance(value, Mapping):
            return {str(self.copy(key)): self.copy(item) for key, item in value.items() if self._has_room()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.copy(item) for item in value if self._has_room()]
        if hasattr(type(value), "model_dump"):  # the model clients' and frameworks' messages
            return self.copy(value.model_dump(exclude_none=True, warnings=False))
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.repr]
            return {name: self.copy(getattr(value, name)) for name in names}
        return str(value).encode("utf-8", "replace").decode()


def to_json(value: Any, limit: int) -> tuple[str, bool]:
    """Valid JSON of at most `limit` characters for a JSON copy, and whether it had to be cut."""
    room = limit
    while len(text := json.dumps(value, ensure_ascii=False, separators=(",", ":"))) > limit:
        if room <= 1:
            return '"…"', True
        room = room * 3 // 4
        value = _trim(value, room)
    return text, room < limit


def _trim(value: Any, room: int) -> Any:
    items = room // 16 + 1
    if isinstance(value, str):
        return value if len(value) <= room else value[:room] + "…"
    if isinstance(value, list):
        return [_trim(item, room) for item in value[-items:]]  # the latest messages matter most
    if isinstance(value, dict):
        return {_trim(key, room): _trim(item, room) for key, item in list(value.items())[:items]}
    return value

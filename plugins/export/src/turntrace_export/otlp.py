"""A span as it stands in a file, in the shape of OTLP JSON: what `reading` hands to `tree`."""

import base64
import binascii
from typing import Any, Literal

import msgspec


class Wire(msgspec.Struct, rename="camel", gc=False):
    """Decoded JSON holds no cycles, so the garbage collector need not look at it."""


class _Array(Wire):
    values: "list[Value] | None" = None


class _Mapping(Wire):
    values: "list[Attribute] | None" = None


class Value(Wire):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | str | None = None
    array_value: _Array | None = None
    kvlist_value: _Mapping | None = None
    bytes_value: Any = None

    def plain(self) -> Any:
        if self.string_value is not None:
            return self.string_value
        if self.int_value is not None:
            return self.int_value
        if self.bool_value is not None:
            return self.bool_value
        if self.double_value is not None:
            return self.double_value
        if self.array_value is not None:
            return [value.plain() for value in self.array_value.values or ()]
        if self.kvlist_value is not None:
            return plain(self.kvlist_value.values)
        return self.bytes_value

    @classmethod
    def of(cls, value: object) -> "Value":
        match value:
            case str():
                return cls(string_value=value)
            case bool():
                return cls(bool_value=value)
            case int():
                return cls(int_value=value)
            case float():
                return cls(double_value=value)
            case list():
                return cls(array_value=_Array([cls.of(item) for item in value]))
            case dict():
                return cls(kvlist_value=_Mapping(wrapped(value)))
        return cls()


class Attribute(Wire):
    key: str = ""
    value: Value | None = None


class Status(Wire):
    code: int | str | None = None
    message: str | None = None


class Link(Wire):
    trace_id: str = ""
    span_id: str = ""
    attributes: list[Attribute] | None = None


class Event(Wire):
    name: str = ""
    time_unix_nano: int = 0
    attributes: list[Attribute] | None = None


class Resource(Wire):
    attributes: list[Attribute] | None = None


class Record(Wire):
    """One span. Its ids are spelled as the file spells them: compare them through `hex_id`."""

    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    kind: int | str | None = None
    start_time_unix_nano: int = 0
    end_time_unix_nano: int | None = None
    attributes: list[Attribute] | None = None
    status: Status | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    # The reader fills in these two.
    resource: Resource | None = msgspec.field(default=None, name=" resource")
    unfinished: Literal["running", "lost"] | None = msgspec.field(default=None, name=" unfinished")


def plain(attributes: list[Attribute] | None) -> dict[str, Any]:
    """OTLP attributes as an ordinary dict."""
    return {each.key: each.value and each.value.plain() for each in attributes or ()}


def wrapped(attributes: dict[str, Any] | None) -> list[Attribute]:
    """An ordinary dict as OTLP attributes."""
    return [Attribute(key, Value.of(value)) for key, value in (attributes or {}).items()]


def hex_id(text: str | None, digits: int) -> str:
    """An id in lower-case hex, from hex in either case or from base64. An absent or all-zero id is empty."""
    if not text:
        return ""
    if len(text) != digits:
        if text.endswith("="):
            try:
                text = base64.b64decode(text.replace("-", "+").replace("_", "/")).hex()
            except (binascii.Error, ValueError):
                return text
        text = text.removeprefix("0x").zfill(digits)  # Tempo and Jaeger leave out leading zeros
    return text.lower() if text[0] != "0" or text.strip("0") else ""

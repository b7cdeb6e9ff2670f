"""Spans and log records, in the shape of OTLP JSON."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec


class Wire(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    """Decoded JSON holds no cycles, so the garbage collector need not look at it."""


class _Frozen(msgspec.Struct, rename="camel", gc=False, omit_defaults=True, frozen=True):
    """The same, and hashable."""


class Array(_Frozen, frozen=True):
    values: tuple[Value, ...] | None = None


class KeyValueList(_Frozen, frozen=True):
    values: tuple[Attribute, ...] | None = None


class Value(_Frozen, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | str | None = None  # JSON spells NaN and the infinities as text
    array_value: Array | None = None
    kvlist_value: KeyValueList | None = None
    bytes_value: str | None = None  # in base64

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
    def of(cls, value: object) -> Value:
        match value:
            case str():
                return cls(string_value=str(value))  # msgspec encodes no subclass of str
            case bool():
                return cls(bool_value=value)
            case int():
                return cls(int_value=value)
            case float():
                return cls(double_value=value)
            case list() | tuple():
                return cls(array_value=Array(tuple(map(cls.of, value))))
            case Mapping():
                return cls(kvlist_value=KeyValueList(tuple(wrapped(value))))
        return cls()


class Attribute(_Frozen, frozen=True, cache_hash=True):
    """Immutable, so that spans can share one, and the encoders can remember its bytes."""

    key: str = ""
    value: Value | None = None


class Status(Wire):
    code: int | str | None = None
    message: str | None = None


class Link(Wire):
    trace_id: str = ""
    span_id: str = ""
    attributes: list[Attribute] | None = None
    trace_state: str | None = None
    flags: int | None = None
    dropped_attributes_count: int | None = None


class Event(Wire):
    name: str = ""
    time_unix_nano: int = 0
    attributes: list[Attribute] | None = None
    dropped_attributes_count: int | None = None


class Resource(Wire):
    attributes: list[Attribute] | None = None
    schema_url: str | None = None  # in OTLP, this stands beside the resource


class Scope(Wire):
    """The library that made a record."""

    name: str | None = None
    version: str | None = None
    attributes: list[Attribute] | None = None
    schema_url: str | None = None  # in OTLP, this stands beside the scope


class Record(Wire):
    """One span. Its ids and enums are spelled as the file spells them: see `hex_id` and `normalize`."""

    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str = ""
    kind: int | str | None = None
    start_time_unix_nano: int = 0
    end_time_unix_nano: int | None = None
    attributes: list[Attribute] | None = None
    status: Status | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    # These three are no part of a span's JSON. The space keeps a file from setting them.
    resource: Resource | None = msgspec.field(default=None, name=" resource")
    unfinished: Literal["running", "lost"] | None = msgspec.field(default=None, name=" unfinished")
    scope: Scope | None = msgspec.field(default=None, name=" scope")
    flags: int | None = None
    trace_state: str | None = None
    dropped_attributes_count: int | None = None
    dropped_events_count: int | None = None
    dropped_links_count: int | None = None


class LogRecord(Wire):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    severity_number: int | str | None = None
    severity_text: str | None = None
    event_name: str | None = None
    body: Value | None = None
    attributes: list[Attribute] | None = None
    trace_id: str | None = None
    span_id: str | None = None
    flags: int | None = None
    dropped_attributes_count: int | None = None
    resource: Resource | None = msgspec.field(default=None, name=" resource")
    scope: Scope | None = msgspec.field(default=None, name=" scope")


def plain(attributes: Iterable[Attribute] | None) -> dict[str, Any]:
    """OTLP attributes as an ordinary dict."""
    return {each.key: each.value and each.value.plain() for each in attributes or ()}


def wrapped(attributes: Mapping[str, Any] | None) -> list[Attribute]:
    """An ordinary dict as OTLP attributes."""
    return [Attribute(key, Value.of(value)) for key, value in (attributes or {}).items()]

"""From OTLP JSON to records."""

import base64
import codecs
import json
import re
from typing import Any

import msgspec

from ._records import LogRecord, Record, Resource, Scope, Wire

_WHITESPACE = re.compile(r"\s*")


class _ScopeGroup(Wire):
    scope: Scope | None = None
    instrumentation_library: Scope | None = None  # the scope's name before OTLP 0.15
    schema_url: str | None = None
    spans: list[Record] | None = None
    log_records: list[LogRecord] | None = None


class _ResourceGroup(Wire):
    resource: Resource | None = None
    schema_url: str | None = None
    scope_spans: list[_ScopeGroup] | None = None
    instrumentation_library_spans: list[_ScopeGroup] | None = None
    scope_logs: list[_ScopeGroup] | None = None


class Request(Wire):
    """One document of OTLP JSON. Any other object decodes as an empty one."""

    resource_spans: list[_ResourceGroup] | None = None
    batches: list[_ResourceGroup] | None = None  # Tempo's name for them
    resource_logs: list[_ResourceGroup] | None = None

    def spans(self) -> list[Record]:
        """The spans, each with its resource and scope."""
        found: list[Record] = []
        for outer in self.resource_spans or self.batches or ():
            for inner in outer.scope_spans or outer.instrumentation_library_spans or ():
                found += _with_origin(inner.spans or [], outer, inner)
        return found

    def logs(self) -> list[LogRecord]:
        """The log records, each with its resource and scope."""
        found: list[LogRecord] = []
        for outer in self.resource_logs or ():
            for inner in outer.scope_logs or ():
                found += _with_origin(inner.log_records or [], outer, inner)
        return found


class SideFile(Request, kw_only=True):
    """The spans that a process had open, and when it noted them."""

    pid: int
    host: str
    noted_unix_nano: int


def _with_origin[R: (Record, LogRecord)](records: list[R], outer: _ResourceGroup, inner: _ScopeGroup) -> list[R]:
    resource, scope = outer.resource, inner.scope or inner.instrumentation_library
    if resource:
        resource.schema_url = outer.schema_url
    if scope:
        scope.schema_url = inner.schema_url
    for record in records:
        record.resource = resource
        record.scope = scope
    return records


_decoder = msgspec.json.Decoder(Request, strict=False)


def decode_json(data: bytes) -> list[Request]:
    """One or more whole documents. Raises ValueError, with the cause."""
    try:
        try:
            return _decoder.decode_lines(data)
        except msgspec.DecodeError, UnicodeError:
            return _decoder.decode_lines(repair_json(data))
    except msgspec.DecodeError as error:
        raise ValueError(f"it is JSON, but not OTLP ({error})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def repair_json(data: bytes) -> bytes:
    """The same documents without what msgspec refuses, although producers write it. Raises ValueError.

    That is a byte-order mark, bad bytes, half a surrogate pair (JavaScript writes one when it cuts a value short), a
    bare NaN, `null` for a field that is not set, and bytes as a list of numbers.
    """
    text = data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
    parser = json.JSONDecoder(parse_constant=str, object_hook=_repair_object)
    documents, at = [], 0
    try:
        while at < len(text):
            document, at = parser.raw_decode(text, at)
            documents.append(json.dumps(document, ensure_ascii=False))
            if gap := _WHITESPACE.match(text, at):
                at = gap.end()
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    return "\n".join(documents).encode(errors="replace")


def _repair_object(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(numbers := fields.get("bytesValue"), dict | list):  # a Uint8Array or a Buffer, through JSON.stringify
        if isinstance(numbers, dict):
            numbers = numbers.get("data", numbers.values())
        try:
            fields["bytesValue"] = base64.b64encode(bytes(list(numbers))).decode()
        except TypeError, ValueError:
            del fields["bytesValue"]
    return {key: value for key, value in fields.items() if value is not None}

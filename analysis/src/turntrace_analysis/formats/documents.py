"""Bytes of JSON to records, whichever format each document in them has."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from turntrace_export.otlp import LogRecord, Record, Request, Resource, Scope, Wire, repair_json

from turntrace_analysis.formats import jaeger, javascript, langfuse, python_sdk
from turntrace_analysis.formats.salvage import OnDamage, salvage

FORMATS = (javascript.FORMAT, python_sdk.FORMAT, jaeger.FORMAT, langfuse.FORMAT)


class Contents(NamedTuple):
    spans: list[Record]
    logs: list[LogRecord]


class _Otlp(Request):
    trace: Request | str | None = None  # Tempo's API
    result: Request | str | None = None  # Jaeger's API


_otlp = msgspec.json.Decoder(_Otlp | list[_Otlp], strict=False)
_anything = msgspec.json.Decoder()
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def decode_all(data: bytes, on_damage: OnDamage | None = None) -> Contents:
    """The spans and log records in one or more JSON documents. Anything else among them is passed over.

    A document that cannot be read is reported to `on_damage` and skipped. Without `on_damage` it raises `ValueError`.
    """
    try:
        return _read(data)
    except _UNREADABLE:
        contents = Contents([], [])
    on_damage = on_damage or _refuse
    for line, document in salvage(data, on_damage):
        try:
            spans, logs = _read(repair_json(document))
        except _UNREADABLE as error:
            on_damage(line, str(error))
        else:
            contents.spans.extend(spans)
            contents.logs.extend(logs)
    return contents


def decode(data: bytes) -> list[Record]:
    """Only the spans. Raises `ValueError`."""
    return decode_all(data).spans


def _refuse(line: int, cause: str) -> None:
    raise ValueError(f"line {line + 1}: {cause}")


def _read(data: bytes) -> Contents:
    spans: list[Record] = []
    logs: list[LogRecord] = []
    has_other_formats = False
    for document in _flat(_otlp.decode_lines(data)):
        requests = [each for each in (document, document.trace, document.result) if isinstance(each, Request)]
        before = len(spans) + len(logs)
        for request in requests:
            spans += request.spans()
            logs += request.logs()
        has_other_formats |= len(spans) + len(logs) == before
    if has_other_formats:
        for record in _convert(data):
            if isinstance(record, Record):
                spans.append(record)
            else:
                logs.append(record)
    return Contents([span for span in spans if span.trace_id and span.span_id], logs)


def _convert(data: bytes) -> Iterator[Record | LogRecord]:
    for document in _flat(_anything.decode_lines(data)):
        if found := next((each for each in FORMATS if each.fits(document)), None):
            try:
                yield from found.read(document)
            except msgspec.ValidationError as error:
                raise ValueError(f"it seems to be {found.name}, but is not as that should be: {error}") from None


def _flat(documents: list[Any]) -> list[Any]:
    return [item for document in documents for item in (document if isinstance(document, list) else (document,))]


class Stub(Wire):
    """As much of a span as tells where it belongs."""

    trace_id: str
    end_time_unix_nano: int | None = None
    attributes: msgspec.Raw = msgspec.Raw()


class _ScopeStubs(Wire):
    spans: list[Stub]
    scope: Scope | None = None


class _ResourceStubs(Wire):
    scope_spans: list[_ScopeStubs]
    resource: Resource | None = None


class _RequestStubs(Wire, forbid_unknown_fields=True):
    resource_spans: list[_ResourceStubs]


_stubs = msgspec.json.Decoder(_RequestStubs, strict=False)


def skim(data: bytes) -> list[tuple[Resource | None, Scope | None, list[Stub]]] | None:
    """Several times faster than `decode_all`, but it gives None for anything but sound OTLP that has only spans."""
    try:
        requests = _stubs.decode_lines(data)
    except _UNREADABLE:
        return None
    groups = [group for request in requests for group in request.resource_spans]
    return [(group.resource, inner.scope, inner.spans) for group in groups for inner in group.scope_spans]

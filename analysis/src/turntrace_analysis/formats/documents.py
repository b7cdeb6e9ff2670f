"""Bytes of JSON to records: the envelopes that producers put around their spans."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
from turntrace_export.otlp import Event, Link, Record, Resource, Status, Wire, wrapped

_S = TypeVar("_S")
OnDamage = Callable[[int, str], None]  # the line within the bytes, from 0, and the cause

CUT_SHORT = "the JSON is cut short"


class Stub(Wire):
    """As much of a span as tells where it belongs."""

    trace_id: str
    end_time_unix_nano: int | None = None


class _Scope(Wire, Generic[_S]):
    spans: list[_S] | None = None


class _Group(Wire, Generic[_S]):
    resource: Resource | None = None
    scope_spans: list[_Scope[_S]] | None = None
    instrumentation_library_spans: list[_Scope[_S]] | None = None


class _Envelope(Wire, Generic[_S]):
    resource_spans: list[_Group[_S]] | None = None
    batches: list[_Group[_S]] | None = None  # Tempo


class _Context(Wire):
    trace_id: str = ""
    span_id: str = ""


class _NodeLink(Wire):
    context: _Context
    attributes: dict[str, Any] | None = None


class _NodeEvent(Wire):
    name: str = ""
    time: tuple[int, int] = (0, 0)
    attributes: dict[str, Any] | None = None


class _NodeSpan(Wire):
    """A span of the JavaScript SDK, serialised whole, as in qwen-code's `telemetry.outfile`."""

    context: _Context = msgspec.field(name="_spanContext")
    start_time: tuple[int, int]
    end_time: tuple[int, int] | None = None
    name: str = ""
    kind: int = 0
    parent_span_context: _Context | None = None
    parent_span_id: str | None = None
    attributes: dict[str, Any] | None = None
    status: Status | None = None
    links: tuple[_NodeLink, ...] = ()
    events: tuple[_NodeEvent, ...] = ()

    def record(self) -> Record:
        return Record(
            self.context.trace_id,
            self.context.span_id,
            self.parent_span_context.span_id if self.parent_span_context else self.parent_span_id,
            self.name,
            self.kind + 1,  # OTLP keeps 0 for "unspecified"
            _nanos(self.start_time),
            self.end_time and _nanos(self.end_time),
            wrapped(self.attributes),
            self.status,
            [Event(event.name, _nanos(event.time), wrapped(event.attributes)) for event in self.events],
            [Link(link.context.trace_id, link.context.span_id, wrapped(link.attributes)) for link in self.links],
        )


class _Document(_Envelope[_S], Generic[_S]):
    trace: _Envelope[_S] | str | None = None  # Tempo's API
    result: _Envelope[_S] | str | None = None  # Jaeger's API
    node_context: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="_spanContext")
    start_time: msgspec.Raw = msgspec.Raw()


_records = msgspec.json.Decoder(_Document[Record] | list[_Document[Record]], strict=False)
_stubs = msgspec.json.Decoder(_Document[Stub] | list[_Document[Stub]], strict=False)
_NEXT_DOCUMENT = re.compile(r"\n(?=[{\[])|(?=\{\"resourceSpans\")")
_TEXT = re.compile(r"[^\s\ufeff\0]")
OPENING = r'[\[\s]*(?:\{\s*["}]|\]|\{?\s*\Z)'
_OPENING = re.compile(OPENING)
_HALF_A_WORD = re.compile(r"[\w.+\\-]*[\s\0]*")
_MAX_RESCANNED = 10**9
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def decode(data: bytes, on_damage: OnDamage | None = None) -> list[Record]:
    """The spans in one or more JSON documents. Logs and metrics among them are passed over.

    A document that cannot be read is reported to `on_damage` and skipped. Without `on_damage` it raises `ValueError`.
    """
    records: list[Record] = []
    for resource, spans in _groups(data, _records, on_damage or _refuse):
        for record in spans:
            record.resource = resource
        records += spans
    return records


def skim(data: bytes) -> list[Stub]:
    """The same spans as `decode` finds, several times faster."""
    stubs: list[Stub] = []
    for _, spans in _groups(data, _stubs, lambda line, cause: None):
        stubs += spans
    return stubs


def _refuse(line: int, cause: str) -> None:
    raise ValueError(f"line {line + 1}: {cause}")


def _nanos(time: tuple[int, int]) -> int:
    return time[0] * 1_000_000_000 + time[1]


_Spans = list[tuple[Resource | None, list[Any]]]


def _groups(data: bytes, decoder: msgspec.json.Decoder[Any], on_damage: OnDamage) -> _Spans:
    try:
        return _unwrap(data, decoder)
    except _UNREADABLE:
        groups = []
        for line, document in _salvage(data, on_damage):
            try:
                groups += _unwrap(document, decoder)
            except _UNREADABLE as error:
                on_damage(line, str(error))
        return groups


def _unwrap(data: bytes, decoder: msgspec.json.Decoder[Any]) -> _Spans:
    documents = _flat(decoder.decode_lines(data))
    groups: _Spans = [
        (group.resource, scope.spans or [])
        for document in documents
        for envelope in (document, document.trace, document.result)
        if isinstance(envelope, _Envelope)
        for group in envelope.resource_spans or envelope.batches or ()
        for scope in group.scope_spans or group.instrumentation_library_spans or ()
    ]
    is_node_span = [bool(document.node_context and document.start_time) for document in documents]
    if any(is_node_span):
        raws = _flat(msgspec.json.Decoder().decode_lines(data))
        spans = [raw for raw, wanted in zip(raws, is_node_span, strict=True) if wanted]
        groups.append((None, [msgspec.convert(span, _NodeSpan, strict=False).record() for span in spans]))
    return groups


def _flat(documents: list[Any]) -> list[Any]:
    return [item for document in documents for item in (document if isinstance(document, list) else (document,))]


def _salvage(data: bytes, on_damage: OnDamage) -> Iterator[tuple[int, bytes]]:
    """Each whole document among damaged ones, with its line, and without lone surrogates, bad bytes or bare NaN."""
    text = data.decode(errors="replace")
    parser = json.JSONDecoder(parse_constant=str)
    at = line = counted = rescanned = 0
    while found := _TEXT.search(text, at):
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        try:
            if not _OPENING.match(text, start):
                raise _NotJson
            document, at = parser.raw_decode(text, start)
            yield line, json.dumps(document, ensure_ascii=False).encode(errors="replace")
        except (_NotJson, ValueError, RecursionError) as error:
            following = _NEXT_DOCUMENT.search(text, start + 1)
            at = following.end() if following else len(text)
            rescanned += isinstance(error, json.JSONDecodeError) and start
            if rescanned > _MAX_RESCANNED:  # the parser counts lines from the top for each of its errors
                on_damage(line, "too much of the JSON from here on is damaged")
                return
            cause = _cause(error, text)
            is_inside = isinstance(error, json.JSONDecodeError) and error.pos < at - 1 and cause != CUT_SHORT
            on_damage(getattr(error, "lineno", 0) - 1 if is_inside else line, cause)


class _NotJson(Exception):
    pass


def _cause(error: Exception, text: str) -> str:
    if isinstance(error, _NotJson):
        return "not JSON"
    if not isinstance(error, json.JSONDecodeError):
        return "the JSON is nested too deeply, or holds too long a number"
    # A cut can fall inside a word or an escape, which the parser reports a few characters early.
    if error.msg.startswith("Unterminated") or _HALF_A_WORD.fullmatch(text, error.pos):
        return CUT_SHORT
    return f"not valid JSON ({error.msg.removesuffix(' at')})"

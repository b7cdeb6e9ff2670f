"""From records to spans and logs that have no relatives yet. This runs for every span, so it does little."""

import functools
from collections.abc import Iterable
from typing import Any

from turntrace_export.otlp import Attribute, LogRecord, Record, hex_id, plain

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Log
from turntrace_analysis.failures import WITHHELD
from turntrace_analysis.spans import FOREIGN, UNTYPED, Call, Span
from turntrace_analysis.tree.layouts import Layout, layouts_for
from turntrace_analysis.tree.registry import producer_of, source_of, type_by_name

_FAILED = frozenset({2, "2", "STATUS_CODE_ERROR", "ERROR", "Error"})
_SUCCEEDED = frozenset({1, "1", "STATUS_CODE_OK"})
_OPERATIONS = frozenset({"chat", "generate_content", "text_completion", "embeddings", "execute_tool"})
_MAX_AMOUNT = 10**15  # anything from here up, like anything negative, is not a count


def interpret(records: Iterable[Record]) -> tuple[list[Span], set[Dialect]]:
    """Also returns the dialects that want to revise these spans."""
    spans = []
    used: set[Layout] = set()
    resource = scope = None
    service = scope_name = ""
    for record in records:
        if record.resource is not resource or record.scope is not scope:
            resource, scope = record.resource, record.scope
            service, scope_name = source_of(resource, scope)
        attributes = record.attributes or []
        layout = _layout(producer_of(service, scope_name, record.name), record.name, attributes)
        used.add(layout)
        spans.append(_span(record, attributes, layout))
    return spans, {dialect for layout in used for dialect in layout.revisers}


def interpret_log(record: LogRecord) -> Log:
    attributes = plain(record.attributes)
    name = str(attributes.get("event.name") or record.event_name or (record.body and record.body.string_value) or "")
    return Log(
        name,
        record.time_unix_nano or record.observed_time_unix_nano,
        hex_id(record.trace_id, 32),
        hex_id(record.span_id, 16),
        attributes,
        producer_of(*source_of(record.resource, record.scope), name),
        record,
    )


def _layout(producer: Dialect | None, span_name: str, attributes: list[Attribute]) -> Layout:
    layouts = layouts_for(producer, *[attribute.key for attribute in attributes])
    for dialect, at, table in layouts.sources_of_type:
        if at is None:
            span_type = type_by_name(dialect, span_name)
        elif value := _text(attributes, at):
            span_type = table(value) if callable(table) else table.get(value.lower())
        else:
            continue
        if span_type:
            return layouts[dialect, span_type]
    return layouts[None, UNTYPED]


def _span(record: Record, attributes: list[Attribute], layout: Layout) -> Span:
    name = None
    for at in layout.name:
        value = attributes[at].value
        if value and value.string_value and value.string_value != WITHHELD:
            name = value.string_value
            break
    if layout.hook_name is not None and (hook_name := _text(attributes, layout.hook_name)):
        name = hook_name if not name or hook_name.startswith(name) else f"{name} {hook_name}"
    end, status = record.end_time_unix_nano or 0, record.status
    start = record.start_time_unix_nano or end
    span = Span(
        hex_id(record.span_id, 16),
        hex_id(record.parent_span_id, 16),
        layout.type,
        name or _own_name(record.name, layout.type),
        start,
        end if end > start else start,
        record.unfinished or ("lost" if not end else "failed" if status and status.code in _FAILED else "completed"),
        layout.category,
        record,
        [],
        layout.dialect,
        layout.positions,
    )
    if layout.has_call:
        span.call = _call(attributes, layout)
        if layout.has_timing:
            _read_timing(span, span.call)
    if not layout.is_ordinary:
        _read_ending(span, attributes, layout)
    return span


@functools.lru_cache(maxsize=4096)
def _own_name(span_name: str, span_type: str) -> str:
    """What is left of a span's name without the part that only repeats its type."""
    if span_type not in FOREIGN and (span_name == span_type or span_name.endswith("." + span_type)):
        return ""
    operation, _, rest = span_name.partition(" ")
    return rest if operation in _OPERATIONS or operation == span_type or operation.startswith("invoke_") else span_name


def _read_ending(span: Span, attributes: list[Attribute], layout: Layout) -> None:
    span.resumes = hex_id(_text(attributes, layout.resumes), 16)
    for field, at in layout.flags:
        setattr(span, field, _value(attributes, at) in (True, "true"))
    if span.outcome in ("running", "lost") or span.type in FOREIGN:
        return
    status = span.record.status
    # Anyone's attribute can look like a convention's, so that does not overrule the status OK.
    has_succeeded = status is not None and status.code in _SUCCEEDED and not span.swept
    for at, outcomes, is_producers in layout.outcomes:
        outcome = outcomes.get((_text(attributes, at) or "").lower())
        if outcome and (is_producers or not has_succeeded):
            span.outcome = outcome
            return
    if span.swept:
        span.outcome = "aborted"


def _call(attributes: list[Attribute], layout: Layout) -> Call:
    position = layout.positions.get
    given, output, read, written, reasoning = [None if at is None else _count(attributes, at) for at in layout.counts]
    cached = (read or 0) + (written or 0)
    if given is None:
        uncached = _count(attributes, position("uncached_input_tokens"))
        given = None if uncached is None else uncached + cached
    elif cached > given:  # Anthropic's API counts the cache apart from the input, and some producers pass that on
        given += cached
    return Call(
        given,
        output,
        read,
        written,
        reasoning,
        _number(_value(attributes, position("cost_usd"))),
        _text(attributes, position("model")) or _text(attributes, position("response_model")),
        _text(attributes, position("provider")),
        {name: _count(attributes, at) if is_count else _value(attributes, at) for name, at, is_count in layout.billing},
    )


def _read_timing(span: Span, call: Call) -> None:
    def moment(fact: str, unit: float) -> int | None:
        elapsed = _number(span.fact(fact))
        return None if elapsed is None else span.start + round(elapsed * unit)

    if isinstance(attempts := span.fact("failed_attempts"), list):
        call.failed_attempts = tuple(map(str, attempts))
    call.last_attempt_at = moment("retry_seconds", 1e9)
    call.first_token_at = (
        moment("time_to_first_token", 1e9)
        or moment("time_to_first_token_ms", 1e6)
        or moment("time_to_first_chunk", 1e9)
    )


def _value(attributes: list[Attribute], at: int | None) -> Any:
    if at is None or (value := attributes[at].value) is None or value.string_value == WITHHELD:
        return None
    return value.string_value or value.plain()


def _text(attributes: list[Attribute], at: int | None) -> str | None:
    value = _value(attributes, at)
    return None if value is None else str(value)


def _count(attributes: list[Attribute], at: int | None) -> int | None:
    value = None if at is None else attributes[at].value
    count = value.int_value if value else None
    if count is not None and 0 <= count < _MAX_AMOUNT:
        return count
    number = _number(_value(attributes, at))
    return None if number is None else int(number)


def _number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _MAX_AMOUNT else None

"""From records to spans and logs that have no relatives yet. This runs for every span, so it does little."""

import functools
from collections.abc import Sequence

import msgspec
from turntrace_export.otlp import Attribute, LogRecord, Record, hex_id, plain

from turntrace_analysis.draft import Log
from turntrace_analysis.failures import WITHHELD
from turntrace_analysis.spans import FOREIGN, SUCCEEDED, Call, Span
from turntrace_analysis.tree.layouts import Layout, source_for
from turntrace_analysis.tree.registry import producer_of, source_of
from turntrace_analysis.tree.values import Billing, count_at, number_at, text_at, value_at

_FAILED = frozenset({2, "2", "STATUS_CODE_ERROR", "ERROR", "Error"})
_OPERATIONS = frozenset({"chat", "generate_content", "text_completion", "embeddings", "execute_tool"})


class Interpreted(msgspec.Struct):
    spans: list[Span]
    layouts: set[Layout]
    has_one_source: bool
    """Whether one scope in one process wrote them all."""


def interpret(records: Sequence[Record]) -> Interpreted:
    spans = []
    layouts = set()
    has_one_source = True
    resource, scope = (records[0].resource, records[0].scope) if records else (None, None)
    source = source_for(*source_of(resource, scope))
    for record in records:
        if record.resource is not resource or record.scope is not scope:
            has_one_source = has_one_source and record.resource == resource and record.scope == scope
            resource, scope = record.resource, record.scope
            source = source_for(*source_of(resource, scope))
        attributes = record.attributes or []
        layout = source.layout(record.name, attributes)
        layouts.add(layout)
        spans.append(_span(record, attributes, layout))
    return Interpreted(spans, layouts, has_one_source)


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


def _span(record: Record, attributes: list[Attribute], layout: Layout) -> Span:
    name = None
    for at in layout.name:
        value = attributes[at].value
        if value is not None and (text := value.string_value) and text != WITHHELD:
            name = text
            break
    if layout.hook_name is not None and (hook_name := text_at(attributes, layout.hook_name)):
        name = hook_name if not name or hook_name.startswith(name) else f"{name} {hook_name}"
    end, status = record.end_time_unix_nano or 0, record.status
    start = record.start_time_unix_nano or end
    has_failed = status is not None and status.code in _FAILED
    span = Span(
        hex_id(record.span_id, 16),
        hex_id(record.parent_span_id, 16),
        layout.type,
        name or _own_name(record.name, layout.type),
        start,
        end if end > start else start,
        record.unfinished or ("lost" if not end else "failed" if has_failed else "completed"),
        layout.category,
        record,
        [],
        layout.dialect,
        layout.positions,
    )
    if layout.has_call:
        span.call = _call(attributes, layout, name if layout.type == "llm_request" else None)
        if layout.timing:
            _read_timing(span.call, start, attributes, layout.timing)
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
    span.resumes = hex_id(text_at(attributes, layout.resumes), 16)
    for field, at in layout.flags:
        setattr(span, field, value_at(attributes, at) in (True, "true"))
    if span.outcome in ("running", "lost") or span.type in FOREIGN:
        return
    status = span.record.status
    # Anyone's attribute can look like a convention's, so that does not overrule the status OK.
    has_succeeded = status is not None and status.code in SUCCEEDED and not span.swept
    for at, outcomes, is_producers in layout.outcomes:
        outcome = outcomes.get((text_at(attributes, at) or "").lower())
        if outcome and (is_producers or not has_succeeded):
            span.outcome = outcome
            return
    if span.swept:
        span.outcome = "aborted"


def _call(attributes: list[Attribute], layout: Layout, model: str | None) -> Call:
    given_at, output_at, read_at, written_at, reasoning_at = layout.counts
    given, read, written = (
        count_at(attributes, given_at),
        count_at(attributes, read_at),
        count_at(attributes, written_at),
    )
    cached = (read or 0) + (written or 0)
    if given is None:
        uncached = count_at(attributes, layout.positions.get("uncached_input_tokens"))
        given = None if uncached is None else uncached + cached
    elif cached > given:  # Anthropic's API counts the cache apart from the input, and some producers pass that on
        given += cached
    if model is None:
        position = layout.positions.get
        model = text_at(attributes, position("model")) or text_at(attributes, position("response_model"))
    return Call(
        given,
        count_at(attributes, output_at),
        read,
        written,
        count_at(attributes, reasoning_at),
        number_at(attributes, layout.cost),
        model,
        text_at(attributes, layout.provider),
        Billing(attributes, layout.billing),
    )


def _read_timing(call: Call, start: int, attributes: list[Attribute], positions: dict[str, int]) -> None:
    """`positions` are in the order of `TIMING`, which has the best word on the first token first."""
    for fact, at in positions.items():
        if fact == "failed_attempts":
            attempts = value_at(attributes, at)
            call.failed_attempts = tuple(map(str, attempts)) if isinstance(attempts, list) else ()
        elif (elapsed := number_at(attributes, at)) is not None:
            moment = start + round(elapsed * (1e6 if fact.endswith("_ms") else 1e9))
            if fact == "retry_seconds":
                call.last_attempt_at = moment
            else:
                call.first_token_at = moment
                return

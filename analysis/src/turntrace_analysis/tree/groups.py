"""Which records are read together: those of one trace, and those that a dialect's `group_by` joins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from turntrace_export.otlp import LogRecord, Record, Resource, Scope, hex_id, plain

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.failures import WITHHELD
from turntrace_analysis.tree.interpret import interpret_log
from turntrace_analysis.tree.registry import producer_of, source_of

Joint = tuple[str, str]  # two keys that stand for one group


class Group(msgspec.Struct):
    spans: list[Record] = msgspec.field(default_factory=list)
    logs: list[LogRecord] = msgspec.field(default_factory=list)


def group_key(record: Record | LogRecord) -> str:
    """The key that its dialect groups it by, else its trace id. It is empty for a log record that joins nothing."""
    producer = _producer(record)
    if producer and producer.group_by:
        attributes = plain(record.resource.attributes if record.resource else None) | plain(record.attributes)
        for key in producer.group_by:
            if attributes.get(key) not in (None, "", WITHHELD):
                return f"{producer.name} {attributes[key]}"
    return hex_id(record.trace_id, 32)


def is_grouped_by_trace(resource: Resource | None, scope: Scope | None) -> bool:
    producer = producer_of(*source_of(resource, scope), "")
    return producer is None or not producer.group_by


def joints_of(spans: Iterable[Record], logs: Iterable[LogRecord]) -> set[Joint]:
    records: list[Record | LogRecord] = [*spans, *logs]
    grouped = [record for record in records if not is_grouped_by_trace(record.resource, record.scope)]
    pairs = {(hex_id(record.trace_id, 32), group_key(record)) for record in grouped}
    return {(trace_id, key) for trace_id, key in pairs if trace_id and trace_id != key}


def resolve(joints: Iterable[Joint]) -> dict[str, str]:
    """For each key that is joined to others, the one that stands for them all."""
    neighbours = defaultdict(list)
    for one, other in joints:
        neighbours[one].append(other)
        neighbours[other].append(one)
    aliases: dict[str, str] = {}
    for first in neighbours:
        pending = [first]
        while pending:
            if (key := pending.pop()) not in aliases:
                aliases[key] = first
                pending += neighbours[key]
    return aliases


def log_key(log: LogRecord) -> str:
    return hex_id(log.trace_id, 32) or group_key(log)


def by_group(spans: Iterable[Record], logs: Iterable[LogRecord], aliases: Mapping[str, str]) -> dict[str, Group]:
    spelled = defaultdict(list)
    for span in spans:
        spelled[span.trace_id].append(span)
    groups: defaultdict[str, Group] = defaultdict(Group)
    for spelling, same in spelled.items():
        trace_id = hex_id(spelling, 32)
        groups[aliases.get(trace_id, trace_id)].spans += same
    for log in logs:
        if key := log_key(log):
            groups[aliases.get(key, key)].logs.append(log)
    return groups


def safe_facts(record: Record | LogRecord) -> Mapping[str, Any]:
    """The facts that a record's dialect picks out of its content, as attributes to add before that is withheld."""
    producer = _producer(record)
    if producer is None or producer.safe_facts is None:
        return {}
    if isinstance(record, LogRecord):
        log = interpret_log(record)
        return producer.safe_facts(log.name, log.attributes, (record.body and record.body.string_value) or "")
    return producer.safe_facts(record.name, plain(record.attributes), (record.status and record.status.message) or "")


def _producer(record: Record | LogRecord) -> Dialect | None:
    name = interpret_log(record).name if isinstance(record, LogRecord) else record.name
    return producer_of(*source_of(record.resource, record.scope), name)

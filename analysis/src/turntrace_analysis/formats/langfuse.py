"""Langfuse's traces, from its UI or its API. Observations become spans in the GenAI conventions."""

import contextlib
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
lazy import hashlib

import msgspec
from turntrace_export.otlp import Record, Resource, Scope, Status, Wire, wrapped

from turntrace_analysis.formats.format import Document, Format, nanos_of

_OPERATIONS = {"GENERATION": "chat", "EMBEDDING": "embeddings", "TOOL": "execute_tool", "AGENT": "invoke_agent"}
_BUCKETS = {
    "gen_ai.usage.input_tokens": "input|^prompt_tokens$",
    "gen_ai.usage.output_tokens": "output|^completion_tokens$",
    "gen_ai.usage.cache_read.input_tokens": "cached|cache_read",
    "gen_ai.usage.cache_write.input_tokens": "cache_creation|cache_write",
    "gen_ai.usage.reasoning.output_tokens": "reasoning",
}


class _Observation(Wire):
    id: str
    trace_id: str
    type: str
    start_time: datetime
    end_time: datetime | None = None
    completion_start_time: datetime | None = None
    parent_observation_id: str | None = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    model: str | None = None
    metadata: Any = None
    usage_details: dict[str, float | None] | None = None
    usage: dict[str, Any] | None = None
    cost_details: dict[str, float | None] | None = None


def _observations(document: Document) -> Any:
    trace = document.get("trace")
    nested = trace.get("observations") if isinstance(trace, dict) else None
    return document.get("observations") or nested or document.get("data") or [document]


def _fits(document: Document) -> bool:
    found = _observations(document)
    return (
        isinstance(found, list) and isinstance(found[0], dict) and {"id", "traceId", "type", "startTime"} <= {*found[0]}
    )


def _read(document: Document) -> Iterator[Record]:
    trace = _mapping(document.get("trace")) or document
    shared = {"session.id": trace.get("sessionId"), "user.id": trace.get("userId")}
    records = [
        _record(each, shared) for each in msgspec.convert(_observations(document), list[_Observation], strict=False)
    ]
    tops = [record for record in records if not record.parent_span_id]
    # In Langfuse's own model, the trace itself is the root of its observations.
    if "timestamp" in trace and tops and (len(tops) > 1 or len(records) == 1):
        root = Record(
            trace_id=tops[0].trace_id,
            span_id=_hex(f"the root of {tops[0].trace_id}", 16),
            name=str(trace.get("name") or "trace"),
            start_time_unix_nano=min(record.start_time_unix_nano for record in records),
            end_time_unix_nano=max(record.end_time_unix_nano or record.start_time_unix_nano for record in records),
        )
        for record in tops:
            record.parent_span_id = root.span_id
        yield root
    yield from records


def _record(observation: _Observation, shared: dict[str, Any]) -> Record:
    # What came by OTLP keeps its attributes, resource and scope in the metadata.
    metadata = _mapping(observation.metadata)
    attributes = {**shared, **_facts(observation), **_mapping(metadata.get("attributes"))}
    if observation.type == "AGENT" and "openinference.span.kind" in attributes:
        del attributes["gen_ai.operation.name"]  # that dialect knows which of its agents are real
    end = observation.end_time or (observation.start_time if observation.type == "EVENT" else None)
    return Record(
        trace_id=_hex(observation.trace_id, 32),
        span_id=_hex(observation.id, 16),
        parent_span_id=observation.parent_observation_id and _hex(observation.parent_observation_id, 16),
        name=observation.name or "",
        start_time_unix_nano=nanos_of(observation.start_time),
        end_time_unix_nano=nanos_of(end) or None,
        attributes=wrapped({key: value for key, value in attributes.items() if value is not None}),
        status=Status(2, observation.status_message) if observation.level == "ERROR" else None,
        resource=Resource(wrapped(_mapping(metadata.get("resourceAttributes")))),
        scope=Scope(str(_mapping(metadata.get("scope")).get("name", ""))),
    )


def _facts(observation: _Observation) -> dict[str, Any]:
    facts: dict[str, Any] = {"gen_ai.operation.name": _OPERATIONS.get(observation.type)}
    if observation.type not in ("GENERATION", "EMBEDDING"):
        return facts
    facts["gen_ai.request.model"] = observation.model
    facts["gen_ai.usage.cost"] = (observation.cost_details or {}).get("total")
    if observation.completion_start_time:
        waited = nanos_of(observation.completion_start_time) - nanos_of(observation.start_time)
        facts["gen_ai.response.time_to_first_chunk"] = waited / 1e9
    # Each token is in one bucket only, such as `input` or `input_cached_tokens`. No usage at all is written as zeros.
    older = {side: (observation.usage or {}).get(side) for side in ("input", "output")}
    buckets = {
        name: count for name, count in (observation.usage_details or older).items() if type(count) in (int, float)
    }
    if any(buckets.values()):
        for key, pattern in _BUCKETS.items():
            counts = [count for name, count in buckets.items() if re.search(pattern, name)]
            facts[key] = sum(filter(None, counts)) if counts else None
    return facts


def _mapping(value: Any) -> dict[str, Any]:
    """An export has JSON inside text where the API has an object."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _hex(any_id: str, digits: int) -> str:
    """Langfuse takes any text as an id."""
    if re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", bare := any_id.replace("-", "")):
        return bare
    return hashlib.blake2b(any_id.encode(errors="replace"), digest_size=digits // 2).hexdigest()


FORMAT = Format("Langfuse's export", _fits, _read)

"""One row a span, in Parquet. Each process writes its share of the rows apart, and the shares are then joined.

Only this module needs pyarrow, which the extra `parquet` installs.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from turntrace_analysis.errors import InputError
from turntrace_analysis.facts import TOTALS
from turntrace_analysis.measures.as_dict import usage_json
from turntrace_analysis.measures.causes import Without, cause_of, span_duration
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.turn import Turn

_BATCH_ROWS = 10_000
_GROUP_ROWS = 100_000

_OF_TURN = pa.schema(
    {"turn_id": pa.string(), "session_id": pa.string(), "labels": pa.map_(pa.string(), pa.string())}.items()
)
_OF_SPAN = pa.schema(
    {
        **dict.fromkeys(("trace_id", "span_id", "parent_span_id", "type", "name", "category", "outcome"), pa.string()),
        "start": pa.timestamp("us", "UTC"),  # Spark cannot read nanoseconds
        "duration_ms": pa.float64(),
        "own_ms": pa.float64(),
    }.items()
)
_OF_CALL = pa.schema(
    {
        **dict.fromkeys(TOTALS, pa.int64()),
        "cost_usd": pa.float64(),
        "model_calls": pa.int64(),
        "incomplete": pa.bool_(),
        "cost_incomplete": pa.bool_(),
    }.items()
)
_CALL_COLUMNS = _OF_CALL.names
_turn_id, _session_id, _labels = _OF_TURN
SCHEMA = pa.schema([_turn_id, *list(_OF_SPAN)[:3], _session_id, *list(_OF_SPAN)[3:], *_OF_CALL, _labels])


def write_share(folder: str, without: Without, turns: Iterable[Turn]) -> str:
    """Writes the turns' rows to a new file in the folder, and returns its path."""
    descriptor, path = tempfile.mkstemp(dir=folder)
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with open(descriptor, "wb") as file, pa.ipc.new_stream(file, SCHEMA, options=options) as writer:
        batch = _Batch(without)
        for turn in turns:
            batch.add(turn)
            if len(batch.spans) >= _BATCH_ROWS:
                writer.write_batch(batch.to_arrow())
                batch = _Batch(without)
        if batch.spans:
            writer.write_batch(batch.to_arrow())
    return path


def join_shares(shares: Iterable[str], path: str) -> int:
    """Writes the Parquet file, removes the shares, and returns the number of rows."""
    written = rows = 0
    group = []
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        for batch in _batches_in(shares):
            group.append(batch)
            rows += batch.num_rows
            if rows - written >= _GROUP_ROWS:
                writer.write_table(pa.Table.from_batches(group))
                written, group = rows, []
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return rows


def _batches_in(shares: Iterable[str]) -> Iterator[Any]:
    for share in shares:
        with pa.OSFile(share) as file:
            yield from pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        os.remove(share)


class _Batch:
    """What belongs to a turn or to a call is converted once, and then spread over the spans' rows."""

    def __init__(self, without: Without) -> None:
        self.without = without
        self.turns: list[tuple[object, ...]] = []
        self.spans: list[tuple[object, ...]] = []
        self.calls: list[tuple[object, ...]] = []
        self.turn_of_span: list[int] = []
        self.call_of_span: list[int | None] = []

    def add(self, turn: Turn) -> None:
        without, root = self.without, turn.root
        self.turn_of_span += [len(self.turns)] * len(turn.spans)
        self.turns.append((None if turn.stray else root.span_id, turn.session_id, list(turn.labels.items())))
        for row in turn.rows:
            span = row.span
            self.spans.append(
                (
                    turn.trace_id,
                    span.span_id,
                    span.parent.span_id if span.parent else span.parent_id or None,
                    span.type,
                    cause_of(span)[1] or span.record.name,
                    span.category,
                    span.outcome,
                    span.start // 1000,
                    span_duration(span, without) / 1e6,
                    0.0 if span.category == without else row.own / 1e6,
                )
            )
            if row.usage is None:
                self.call_of_span.append(None)
            else:
                self.call_of_span.append(len(self.calls))
                self.calls.append(_usage_cells(row.usage))

    def to_arrow(self) -> Any:
        columns = _columns(_OF_SPAN, self.spans)
        for schema, rows, places in (
            (_OF_TURN, self.turns, self.turn_of_span),
            (_OF_CALL, self.calls, self.call_of_span),
        ):
            indices = pa.array(places, pa.int32())
            columns |= {name: column.take(indices) for name, column in _columns(schema, rows).items()}
        return pa.record_batch([columns[name] for name in SCHEMA.names], schema=SCHEMA)


def _usage_cells(usage: Usage) -> tuple[object, ...]:
    return tuple(map(usage_json(usage).get, _CALL_COLUMNS))


def _columns(schema: Any, rows: list[tuple[object, ...]]) -> dict[str, Any]:
    columns = {}
    for number, field in enumerate(schema):
        try:
            columns[field.name] = pa.array([row[number] for row in rows], field.type, from_pandas=False)
        except (pa.ArrowInvalid, OverflowError, UnicodeError) as error:
            raise InputError(f"A span's {field.name} cannot be written as Parquet: {error}") from None
    return columns

"""Turns and usage as plain data, in the shape of the commands' JSON."""

from typing import Any

from turntrace_analysis.facts import TOTALS
from turntrace_analysis.measures.causes import Without, duration_of, time_of
from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.measured_turn import MeasuredTurn
from turntrace_analysis.measures.rows import Row
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.spans import SCOPES, Span


def milliseconds(nanos: float) -> float:
    return round(nanos / 1e6, 6)


def usage_json(usage: Usage) -> dict[str, Any]:
    """Unknown is `null`. A sum that leaves out some calls is marked as incomplete."""
    counts = {key: getattr(usage, key) if usage.has_tokens or usage.is_empty else None for key in TOTALS}
    if usage.unreported:  # some producers count only one side
        counts |= {side: counts[side] or None for side in ("input_tokens", "output_tokens")}
    return {
        **counts,
        "cost_usd": round(usage.cost_usd, 10) if usage.has_cost or usage.is_empty else None,
        "model_calls": usage.calls if usage.calls or not usage.uncounted else None,
        "incomplete": bool(usage.unreported),
        "cost_incomplete": bool(usage.unpriced),
    }


def turn_as_dict(turn: MeasuredTurn, children: bool = True, without: Without = None) -> dict[str, Any]:
    root, within = turn.root, turn.within
    nodes = {row.span: _node(row, root) for row in (turn.rows if children else turn.rows[:1])}
    nodes[root] |= {
        "trace_id": turn.trace_id,
        "session_id": turn.session_id,
        "labels": dict(turn.labels),
        "start_unix_nano": str(root.start),
        "duration_ms": milliseconds(duration_of(turn, without)),
        "summary": headline(turn, without),
        "invoker": turn.invoker_ids and dict(zip(("trace_id", "span_id"), turn.invoker_ids, strict=True)),
        "within": within and {"name": within.name, "duration_ms": milliseconds(within.request.duration)},
        "time_ms": {name: milliseconds(nanos) for name, nanos in time_of(turn, without).items()},
        "model_ms": {name: milliseconds(nanos) for name, nanos in turn.model_time.items()},
        "unreported": list(turn.unreported),
    }
    for span, node in nodes.items() if children else ():
        node["children"] = [nodes[child] for child in span.children]
    return nodes[root]


def _node(row: Row, root: Span) -> dict[str, Any]:
    span = row.span
    node: dict[str, Any] = {
        "type": span.type,
        "name": span.name or span.record.name,
        "span_name": span.record.name,
        "span_id": span.span_id,
        "outcome": span.outcome,
        "start_ms": milliseconds(span.start - root.start),
        "duration_ms": milliseconds(span.duration),
        "own_ms": milliseconds(row.own),
    }
    if row.total_usage is not None or span is root or span.type in SCOPES:
        node["usage"] = usage_json(row.total_usage or Usage())
    if error := span.error:
        node["error"] = error
    if span.call and span.call.failed_attempts:
        node["failed_attempts"] = list(span.call.failed_attempts)
    if span.inferred:
        node["inferred"] = True
    if span.launched:
        node["launched"] = [{"trace_id": each.trace_id, "span_id": each.root.span_id} for each in span.launched]
    return node

"""Turns and usage as plain data, in the shape of the commands' JSON."""

from typing import TYPE_CHECKING, Any

from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.timing import split_time
from turntrace_analysis.measures.usage import Usage, usage_by_span
from turntrace_analysis.spans import SCOPES, Span

if TYPE_CHECKING:
    from turntrace_analysis.turn import Turn


def milliseconds(nanos: float) -> float:
    return round(nanos / 1e6, 6)


def usage_json(usage: Usage) -> dict[str, Any]:
    """Unknown is `null`. A sum that leaves out some calls is marked as incomplete."""
    counts = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
    return {
        **{key: getattr(usage, key) if usage.has_tokens or not usage.calls else None for key in counts},
        "cost_usd": round(usage.cost_usd, 10) if usage.has_cost or not usage.calls else None,
        "model_calls": usage.calls,
        "incomplete": bool(usage.unreported),
        "cost_incomplete": bool(usage.unpriced),
    }


def turn_as_dict(turn: "Turn") -> dict[str, Any]:
    root = turn.root
    split = split_time(root, turn.spans)
    usage, own = usage_by_span(turn.spans), split.by_span()
    nodes = {span: _node(span, root, own.get(span, 0)) for span in turn.spans}
    nodes[root] |= {
        "trace_id": turn.trace_id,
        "session_id": turn.session_id,
        "start_unix_nano": str(root.start),
        "summary": headline(turn, split),
        "invoker": turn.invoker_ids and dict(zip(("trace_id", "span_id"), turn.invoker_ids, strict=True)),
        "time_ms": {name: milliseconds(nanos) for name, nanos in split.by_category.items()},
    }
    for span, node in nodes.items():
        if span in usage or span is root or span.type in SCOPES:
            node["usage"] = usage_json(usage.get(span) or Usage())
        node["children"] = [nodes[child] for child in span.children]
    return nodes[root]


def _node(span: Span, root: Span, own: int) -> dict[str, Any]:
    node: dict[str, Any] = {
        "type": span.type,
        "name": span.name or span.record.name,
        "span_name": span.record.name,
        "span_id": span.span_id,
        "outcome": span.outcome,
        "start_ms": milliseconds(span.start - root.start),
        "duration_ms": milliseconds(span.duration),
        "own_ms": milliseconds(own),
    }
    if error := span.error:
        node["error"] = error
    if span.launched:
        node["launched"] = [{"trace_id": each.trace_id, "span_id": each.root.span_id} for each in span.launched]
    return node

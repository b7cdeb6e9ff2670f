"""Turns as the JSON that `show --json` prints."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from turntrace_cli.analysis import Usage, split_time, usage_by_span
from turntrace_cli.tree import SCOPES, Span, Turn
from turntrace_cli.views.turn import headline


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


def turns_as_json(turns: Iterable[Turn]) -> Iterator[str]:
    """Pieces of text that together are `{"turns": […]}`."""
    yield '{"turns": ['
    for number, turn in enumerate(turns):
        yield ",\n" * bool(number) + turn_as_json(turn)
    yield "]}\n"


def turn_as_json(turn: Turn) -> str:
    """One line. It is put together by hand because JSON encoders recurse, and trees can be deeper than they allow."""
    split = split_time(turn.root, turn.spans)
    usage, own = usage_by_span(turn.spans), split.by_span()
    pieces = []
    pending: list[Span | str] = [turn.root]
    while pending:
        span = pending.pop()
        if isinstance(span, str):
            pieces.append(span)
            continue
        node = _node(span, turn.root, own.get(span, 0))
        if span is turn.root:
            node |= {
                "trace_id": turn.trace_id,
                "session_id": turn.session_id,
                "start_unix_nano": str(span.start),
                "summary": headline(turn, split),
                "invoker": turn.invoker_ids and dict(zip(("trace_id", "span_id"), turn.invoker_ids, strict=True)),
                "time_ms": {name: milliseconds(nanos) for name, nanos in split.by_category.items()},
            }
        if span in usage or span is turn.root or span.type in SCOPES:
            node["usage"] = usage_json(usage.get(span) or Usage())
        pieces.append(json.dumps(node)[:-1] + ', "children": [')
        pending.append("]}")
        for number, child in enumerate(reversed(span.children)):
            pending += (", ", child) if number else (child,)
    return "".join(pieces)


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

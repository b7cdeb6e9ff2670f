"""What `stats` prints."""

from collections.abc import Iterator
from typing import Any

from turntrace_analysis import CATEGORIES, milliseconds, usage_json, words
from turntrace_analysis.totals import Group, Totals

from turntrace_cli.views.categories import category_lines
from turntrace_cli.views.terminal import Line, cells, fit, flow, safe

_TABLES = {"models": "model", "tools": "tool", "hooks": "hook", "subagents": "subagent", "custom_types": "type"}
_COLUMNS = ("count", "p50", "p95", "errors", "tokens in", "out", "cost")
_UNNAMED = "(unnamed)"
MAX_ROWS = 40


def totals_json(totals: Totals) -> dict[str, Any]:
    p50, p95 = totals.turns.percentiles(50, 95)
    return {
        "turns": len(totals.turns.durations),
        "linked_subagents": totals.linked_subagents,
        "spans": totals.spans,
        "errors": totals.turns.errors,
        "duration_ms": milliseconds(totals.time.total()),
        "p50_ms": milliseconds(p50),
        "p95_ms": milliseconds(p95),
        "time_ms": {name: milliseconds(nanos) for name, nanos in _time(totals).items()},
        "model_ms": {name: milliseconds(nanos) for name, nanos in totals.model_time.items()},
        "unreported": _unreported(totals),
        "usage": usage_json(totals.usage),
        "usage_outside_turns": usage_json(totals.usage_outside_turns),
        **{table: [_group_json(name, group) for name, group in _ranked(totals, table)] for table in _TABLES},
    }


def _group_json(name: str, group: Group) -> dict[str, Any]:
    p50, p95 = group.percentiles(50, 95)
    return {
        "name": name or None,
        "count": len(group.durations),
        "total_ms": milliseconds(sum(group.durations)),
        "p50_ms": milliseconds(p50),
        "p95_ms": milliseconds(p95),
        "errors": group.errors,
        "usage": usage_json(group.usage),
    }


def totals_lines(totals: Totals, width: int) -> Iterator[Line]:
    turns, linked = totals.turns, totals.linked_subagents
    p50, p95 = map(words.duration, turns.percentiles(50, 95))
    parts = [
        words.count(len(turns.durations), "turn") + (f" (p50 {p50}, p95 {p95})" if turns.durations else ""),
        f"{turns.errors} failed" if turns.errors else "",
        words.count(linked, "linked subagent") if linked else "",
        words.count(totals.spans, "span"),
        f"{words.duration(totals.time.total())} in all" if totals.time.total() else "",
    ]
    yield from ([(text, "bold")] for text in flow(parts, width))
    yield from ([(text, "")] for text in flow(words.usage_parts(totals.usage), width))
    if not (outside := totals.usage_outside_turns).is_empty:
        parts = [f"of which outside any turn: {words.count(outside.calls, 'call')}", words.tokens(outside)]
        yield from ([(text, "dim")] for text in flow([*parts, words.cost(outside)], width))
    if totals.time.total():
        yield []
        yield from category_lines(_time(totals), width, totals.model_time, totals.unreported)
        partly = [
            f"{name} in {words.count(totals.unreported[name], 'turn')}"
            for name in _unreported(totals)
            if totals.time[name]
        ]
        if partly:
            yield fit([(f"  not reported: {', '.join(partly)}", "dim")], width)

    tables = {title: _ranked(totals, table) for table, title in _TABLES.items()}
    rows = {title: [_cells(*each) for each in groups[:MAX_ROWS]] for title, groups in tables.items() if groups}
    everything = [("subagent", *_COLUMNS), *(row for table in rows.values() for row in table)]
    longest_name, *widths = (max(map(cells, column)) for column in zip(*everything, strict=True))
    name_width = max(8, min(longest_name, width - sum(widths) - 2 * len(widths)))
    for title, table in rows.items():
        yield []
        shown = len(_COLUMNS) if any(row[-1] for row in table) else _COLUMNS.index("tokens in")
        for number, (name, *figures) in enumerate([(title, *_COLUMNS[:shown]), *table]):
            line = fit([(name, "" if number else "bold")], name_width)
            for column, text, room in zip(_COLUMNS, figures, widths, strict=False):
                is_quiet = not number or text in ("0", "unknown")
                line.append((text.rjust(room + 2), "dim" if is_quiet else "red" if column == "errors" else ""))
            yield line
        if hidden := tables[title][MAX_ROWS:]:
            yield [(f"and {len(hidden)} more, which --json lists", "dim")]


def _cells(name: str, group: Group) -> tuple[str, ...]:
    usage = group.usage
    more = "+" if usage.unreported else ""
    used = (
        _short(usage.input_tokens) + more if usage.has_tokens else "unknown",
        _short(usage.output_tokens) + more if usage.has_tokens else "unknown",
        words.cost(usage) if usage.has_cost else "unknown",
    )
    times = map(words.duration, group.percentiles(50, 95)) if group.durations else ["unknown"] * 2
    return (
        safe(name) or _UNNAMED,
        str(len(group.durations) or "unknown"),
        *times,
        str(group.errors),
        *([""] * 3 if usage.is_empty else used),
    )


def _short(tokens: int) -> str:
    """Leaves room for the names."""
    return f"{tokens:,}" if tokens < 10**6 else f"{tokens / 1e6:.1f}M" if tokens < 10**9 else f"{tokens / 1e9:.2f}B"


def _ranked(totals: Totals, table: str) -> list[tuple[str, Group]]:
    return sorted(getattr(totals, table).items(), key=lambda item: (-sum(item[1].durations), item[0]))


def _unreported(totals: Totals) -> list[str]:
    """The categories that some turn does not report."""
    return [name for name in CATEGORIES if totals.unreported[name]]


def _time(totals: Totals) -> dict[str, int]:
    """The five categories, then the custom ones by name, whatever order the input had."""
    items = list(totals.time.items())
    return dict(items[:5] + sorted(items[5:]))

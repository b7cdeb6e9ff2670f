"""What `stats` prints."""

from collections.abc import Iterator

from turntrace_analysis import Totals, words
from turntrace_analysis.groups import Group, ModelGroup, cache_hit_rate
from turntrace_analysis.measures.causes import Cause

from turntrace_cli.views.categories import category_lines
from turntrace_cli.views.layout import paragraph, table
from turntrace_cli.views.terminal import Line, Piece, fit, flow, safe

_TITLES = {"models": "model", "tools": "tool", "hooks": "hook", "subagents": "subagent", "custom_types": "type"}
_COLUMNS = ("count", "p50", "p95", "errors", "tokens in", "out", "cost")
_UNNAMED = "(unnamed)"
MAX_ROWS = 40
MAX_FAILURES = 10


def totals_lines(totals: Totals, width: int) -> Iterator[Line]:
    yield from paragraph(totals.summary, "bold", width)
    turns = totals.turns
    p50, p95 = map(words.duration, turns.percentiles(50, 95))
    parts = [
        words.count(len(turns.durations), "turn") if totals.groups else "",
        f"p50 {p50}, p95 {p95}" if turns.durations else "",
        f"{turns.errors} failed" if turns.errors else "",
        words.count(totals.spans, "span"),
        "people's waits left out" if totals.without else "",
    ]
    yield from ([(text, "")] for text in flow(parts, width))
    yield from ([(text, "")] for text in flow(_usage_parts(totals), width))
    if not (outside := totals.usage_outside_turns).is_empty:
        parts = [f"of which outside any turn: {words.count(outside.calls, 'call')}", words.tokens(outside)]
        yield from ([(text, "dim")] for text in flow([*parts, words.cost(outside)], width))
    if totals.groups:
        yield from _group_lines(totals, width)
    if totals.time.total():
        yield []
        time = {name: nanos for name, nanos in totals.turns.time_in_order.items() if name != totals.without}
        yield from category_lines(time, width, totals.model_time, totals.unreported)
        partly = [
            f"{name} in {words.count(totals.unreported[name], 'turn')}"
            for name in totals.unreported_categories
            if totals.time[name]
        ]
        if partly:
            yield fit([(f"  not reported: {', '.join(partly)}", "dim")], width)
    yield from _span_tables(totals, width)
    yield from _model_speeds(totals, width)
    yield from _failure_lines(totals, width)


def _usage_parts(totals: Totals) -> list[str]:
    rate = cache_hit_rate(totals.usage)
    return [*words.usage_parts(totals.usage), "" if rate is None else f"cache hit rate {rate:.0%}"]


def _group_lines(totals: Totals, width: int) -> Iterator[Line]:
    groups = totals.ranked_groups()
    shown = groups[-MAX_ROWS:] if totals.by in ("day", "hour") else groups[:MAX_ROWS]
    rows = [_cells("(none)" if value is None else value or "(empty)", group) for value, group in shown]
    for row, (_, group) in zip(rows, shown, strict=True):
        if not group.durations:  # it has only linked subagents, or calls outside any turn
            row[1:4] = map(_figure, ("0", "", ""))
    yield []
    yield from table((safe(totals.by or ""), "turns", *_COLUMNS[1:]), rows, width)
    yield from _more(len(groups) - len(shown))
    if totals.has_overlap:
        yield from paragraph(f"A whole turn counts under each {totals.by} that it has.", "dim", width)


def _span_tables(totals: Totals, width: int) -> Iterator[Line]:
    tables = {title: totals.ranked(name) for name, title in _TITLES.items()}
    rows = {title: [_cells(*each) for each in groups[:MAX_ROWS]] for title, groups in tables.items() if groups}
    everything = [[(text, "") for text in ("subagent", *_COLUMNS)], *(row for each in rows.values() for row in each)]
    for title, its_rows in rows.items():
        has_usage = any(row[-1][0] for row in its_rows)
        columns = _COLUMNS if has_usage else _COLUMNS[: _COLUMNS.index("tokens in")]
        yield []
        yield from table((title, *columns), its_rows, width, aligned_with=everything)
        yield from _more(len(tables[title]) - MAX_ROWS)


def _cells(name: str, group: Group) -> list[Piece]:
    usage = group.usage
    more = "+" if usage.unreported else ""
    used = [
        _short(usage.input_tokens) + more if usage.has_tokens else "unknown",
        _short(usage.output_tokens) + more if usage.has_tokens else "unknown",
        words.cost(usage) if usage.has_cost else "unknown",
    ]
    times = map(words.duration, group.percentiles(50, 95)) if group.durations else ["unknown"] * 2
    return [
        (safe(name) or _UNNAMED, ""),
        *map(_figure, (str(len(group.durations) or "unknown"), *times)),
        (str(group.errors), "red" if group.errors else "dim"),
        *map(_figure, [""] * 3 if usage.is_empty else used),
    ]


def _figure(text: str) -> Piece:
    return text, "dim" if text in ("0", "unknown") else ""


def _short(tokens: int) -> str:
    """Leaves room for the names."""
    return f"{tokens:,}" if tokens < 10**6 else f"{tokens / 1e6:.1f}M" if tokens < 10**9 else f"{tokens / 1e9:.2f}B"


def _model_speeds(totals: Totals, width: int) -> Iterator[Line]:
    rows = [_speed_cells(name, totals.models[name]) for name, _ in totals.ranked("models")[:MAX_ROWS]]
    if any(text != "unknown" for row in rows for text, _ in row[1:]):
        yield []
        yield from table(("model", "first token p50", "p95", "tokens a second", "cache hits"), rows, width)


def _speed_cells(name: str, model: ModelGroup) -> list[Piece]:
    figures = model.to_dict()
    first_tokens = figures["first_token_p50_ms"], figures["first_token_p95_ms"]
    texts = [
        *("unknown" if each is None else words.duration(each * 1e6) for each in first_tokens),
        "unknown" if figures["tokens_per_second"] is None else f"{figures['tokens_per_second']:,.0f}",
        "unknown" if figures["cache_hit_rate"] is None else f"{figures['cache_hit_rate']:.0%}",
    ]
    return [(safe(name) or _UNNAMED, ""), *map(_figure, texts)]


def _failure_lines(totals: Totals, width: int) -> Iterator[Line]:
    failures = totals.failures.to_list()
    if failures:
        yield []
        yield [("failures", "bold")]
    indent = len(str(failures[0]["count"])) + 2 if failures else 0
    for each in failures[:MAX_FAILURES]:
        where = "turn" if each["type"] == "interaction" else str(Cause(each["type"], (each["name"] or "")[:60]))
        sentence = f"{where}: {(each['error'] or 'no cause was recorded')[:300]}"
        for number, line in enumerate(paragraph(sentence, "", width - indent)):
            yield [(("" if number else f"{each['count']}  ").rjust(indent), "red"), *line]
        example = f"in {words.count(each['turns'], 'turn')}, last in trace {safe(each['example'])}"
        yield fit([(" " * indent + example, "dim")], width)
    yield from _more(len(failures) - MAX_FAILURES)


def _more(hidden: int) -> Iterator[Line]:
    if hidden > 0:
        yield [(f"and {hidden} more, which --json lists", "dim")]

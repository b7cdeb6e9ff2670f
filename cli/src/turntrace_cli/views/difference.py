"""What `diff` prints, as text and as Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence

from turntrace_analysis import Diff, words
from turntrace_analysis.comparison.cause_changes import CauseChange
from turntrace_analysis.comparison.difference import Side
from turntrace_analysis.comparison.intervals import MIN_TURNS
from turntrace_analysis.comparison.metrics import Metric, amount, signed

from turntrace_cli.views.layout import paragraph, table
from turntrace_cli.views.terminal import Line, Piece, fit, safe

MAX_CAUSES = 8
_STYLES = {"worse": "red", "better": "green", "unclear": "dim"}
_CAUSE_HEADINGS = ("cause", "change", "why")
_Quote = Callable[[str], str]


def diff_lines(diff: Diff, breaches: Sequence[str], width: int) -> Iterator[Line]:
    yield from paragraph(diff.summary, "bold", width)
    for title, side in ("before", diff.before), ("after", diff.after):
        counts = f" · {side_counts(side)}"
        name = fit([(safe(side.name), "dim")], width - len(counts) - 8)[:-1]
        yield [(f"{title:<8}", "dim"), *name, (counts, "dim")]
    yield []
    headings, rows = metric_table(diff)
    yield from table(headings, rows, width, left=[len(headings) - 1])
    if causes := cause_rows(diff, safe):
        yield []
        yield from table(_CAUSE_HEADINGS, causes, width, left=[2])
    if notes := diff_notes(diff, safe):
        yield []
        yield from paragraph(notes, "dim", width)
    if breaches:
        yield []
    for breach in breaches:
        yield from paragraph(f"Failed: {breach}", "red", width)


def diff_markdown(diff: Diff, breaches: Sequence[str]) -> str:
    sides = (("Before", diff.before), ("After", diff.after))
    blocks = [
        f"**{diff.describe(_code)}**",
        *(f"**Failed:** {breach}" for breach in breaches),
        " ".join(f"{title}: {_code(side.name)}, {side_counts(side)}." for title, side in sides),
        _markdown_table(*metric_table(diff)),
        _markdown_table(_CAUSE_HEADINGS, cause_rows(diff, _code)),
        diff_notes(diff, _code),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def side_counts(side: Side) -> str:
    unpaired = f", {side.unpaired} more unpaired" if side.unpaired else ""
    running = f", {side.running} more still running" if side.running else ""
    return words.count(len(side.turns), "turn") + unpaired + running


def metric_table(diff: Diff) -> tuple[list[str], list[list[Piece]]]:
    rows = [_metric_row(metric) for metric in diff.metrics.values()]
    if any(metric.interval for metric in diff.metrics.values()):
        return ["mean for a turn", "before", "after", "change", "95% interval", "verdict"], rows
    return ["for a turn", "before", "after", "change", ""], [[*row[:4], _remark(row)] for row in rows]


def _remark(row: list[Piece]) -> Piece:
    return row[4] if row[4][0] == "incomplete" else ("", "")


def _metric_row(metric: Metric) -> list[Piece]:
    name, style = metric.name, _STYLES[metric.verdict]
    if metric.incomplete:
        change, interval = "", "incomplete"
    else:
        is_relative = metric.before and name != "error_rate"
        change = f"{metric.relative_change:+,.0%}" if is_relative else signed(name, metric.change)
        if change in ("+0%", "-0%"):
            change = "0%" if metric.verdict == "unclear" else "<1%"
        interval = " to ".join(signed(name, edge) for edge in metric.interval or ())
    means = [(amount(name, mean), "") for mean in (metric.before, metric.after)]
    if metric.interval and metric.interval[1] - metric.interval[0] < 1e-12:
        interval = f"always {signed(name, metric.change)}" if metric.verdict != "unclear" else "no change"
    return [
        (name, ""),
        *means,
        (change, style),
        (interval, "dim"),
        (metric.verdict, style),
    ]


def cause_rows(diff: Diff, quote: _Quote) -> list[list[Piece]]:
    """The largest, and one row for the rest, so that the column adds up."""
    whole = sum(abs(cause.change_ms) for cause in diff.causes)
    shown = [cause for cause in diff.causes[:MAX_CAUSES] if abs(cause.change_ms) >= max(whole / 100, 1)]
    rows = [
        [(quote(cause.label[:100]), ""), (signed("duration_ms", cause.change_ms), ""), (_why(cause), "")]
        for cause in shown
    ]
    if shown and (rest := diff.causes[len(shown) :]):
        change = signed("duration_ms", sum(cause.change_ms for cause in rest))
        rows.append([(words.count(len(rest), "other"), "dim"), (change, "dim"), ("", "")])
    return rows


def _why(cause: CauseChange) -> str:
    if cause.reason in ("slower", "quicker"):
        return f"{cause.reason}: {' → '.join(amount('duration_ms', time) for time in cause.each_ms)} each"
    if cause.reason in ("called more often", "called less often"):
        calls = " → ".join(amount("calls", side.spans) for side in (cause.before, cause.after))
        return f"{cause.reason}: {calls} a turn"
    return f"{cause.reason} with other work" if cause.reason in ("overlaps more", "overlaps less") else cause.reason


def diff_notes(diff: Diff, quote: _Quote) -> str:
    duration = diff.metrics["duration_ms"]
    notes = [f"Turns are paired by {quote(diff.paired_by)}."] if diff.paired_by else []
    if duration.interval is None and not duration.incomplete:
        notes.append(f"Telling a change from noise takes at least {MIN_TURNS} turns on each side.")
    elif duration.verdict == "unclear" and cause_rows(diff, quote):
        notes.append("The duration has not clearly changed, so these causes may be noise.")
    if any(metric.incomplete for metric in diff.metrics.values()):
        notes.append("An incomplete metric is one that some turn does not report in full.")
    return " ".join(notes)


def _code(name: str) -> str:
    """In a code span, a name can be no link, image, tag or mention."""
    name = safe(name).replace("\\|", "\\\N{ZERO WIDTH SPACE}|")  # or the backslash would undo a table's escape
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"


def _markdown_table(headings: Sequence[str], rows: Sequence[Sequence[Piece]]) -> str:
    if not rows:
        return ""
    rule = ["---", *["--:"] * (len(headings) - 2), "---"]
    lines = [headings, rule, *([_markdown_cell(text) for text, _ in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_cell(text: str) -> str:
    if text in ("worse", "better"):
        return f"**{text}**"
    # Between two dollar signs, GitHub would typeset a formula.
    return text.replace("|", "\\|") if text.startswith("`") else text.replace("$", "\\$")

"""HTML for notebooks. It has no script and no style sheet, and all text is escaped."""

from collections.abc import Iterable, Sequence
lazy from html import escape

from turntrace_analysis.measures import words
from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.measured_turn import MeasuredTurn
from turntrace_analysis.spans import Span

MAX_ROWS = 200
_MAX_TEXT = 500
_COLOURS = {"model": "#4878d0", "user": "#d9a21b", "hook": "#b05cc0", "tool": "#3f9e5a", "other": "#8c8c8c"}


def answer(summary: str, *tables: str) -> str:
    return f"<div><p><strong>{_text(summary)}</strong></p>{''.join(tables)}</div>"


def table(headings: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    return _table(headings, [[_text(cell) for cell in row] for row in rows[:MAX_ROWS]], len(rows))


def waterfall(turn: MeasuredTurn) -> str:
    """The spans in the order of the tree. A bar is solid where the time was the span's own."""
    owned: dict[Span, list[tuple[int, int]]] = {}
    for start, end, span in turn.split.slices():
        owned.setdefault(span, []).append((start, end))
    rows: list[list[str]] = []
    pending = [(turn.root, 0)]
    while pending and len(rows) < MAX_ROWS:
        span, depth = pending.pop()
        pending += [(child, depth + 1) for child in reversed(span.children)]
        outcome = "" if span.outcome == "completed" else f" ({span.error or span.outcome})"
        name = f'<span style="padding-left:{min(depth, 20)}em">{_text(f"{span.type} {span.name}{outcome}")}</span>'
        bars = [_bar(turn.root, span, span.start, span.end, 0.25)]
        bars += [_bar(turn.root, span, start, end, 1) for start, end in owned.get(span, [])[:MAX_ROWS]]
        track = f'<div style="position:relative;overflow:hidden;width:24em;height:1em">{"".join(bars)}</div>'
        rows.append([name, _text(words.duration(span.duration)).replace(" ", "&nbsp;"), track])
    usage = " · ".join(filter(None, words.usage_parts(turn.usage)))
    return answer(headline(turn), _table(("span", "took", ""), rows, len(turn.spans)), f"<p>{_text(usage)}</p>")


def _bar(root: Span, span: Span, start: int, end: int, opacity: float) -> str:
    whole = root.duration or 1
    place = f"left:{(start - root.start) / whole:.2%};width:{(end - start) / whole:.2%}"
    colour = _COLOURS.get(span.category, "#2aa1a8")
    return f'<div style="position:absolute;height:100%;{place};background:{colour};opacity:{opacity}"></div>'


def _text(value: object) -> str:
    # A notebook typesets what stands between two dollar signs, unless they are in different elements.
    return escape(str(value)[:_MAX_TEXT]).replace("$", "<span>$</span>")


def _table(headings: Sequence[str], rows: list[list[str]], total: int) -> str:
    if not rows:
        return ""
    lines = ["".join(f'<th style="text-align:left">{_text(heading)}</th>' for heading in headings)]
    lines += ["".join(f'<td style="text-align:left">{cell}</td>' for cell in row) for row in rows]
    more = f"<p>and {total - len(rows):,} more</p>" if total > len(rows) else ""
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{more}"

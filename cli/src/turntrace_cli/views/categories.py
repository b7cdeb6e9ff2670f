"""Time by category, as bars."""

from turntrace_analysis import words

from turntrace_cli.views.terminal import Line, colour_of, fit, safe


def category_lines(by_category: dict[str, int], width: int) -> list[Line]:
    """One bar for each category, as its share of the whole."""
    total = sum(by_category.values()) or 1
    name_width = min(20, max(len(safe(name)) for name in by_category))
    room = min(width, 100) - name_width - 19
    lines = []
    for name, nanos in by_category.items():
        share = nanos / total
        percent = "<1%" if 0 < share < 0.005 else f"{share:.0%}"
        bar = "■" * round(share * room) or "▏" * bool(nanos)
        style = "" if nanos else "dim"
        figures = f" {words.duration(nanos):>8} {percent:>5}  "
        lines.append([("  ", ""), *fit([(safe(name), style)], name_width), (figures, style), (bar, colour_of(name))])
    return lines

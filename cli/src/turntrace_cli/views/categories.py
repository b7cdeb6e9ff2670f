"""Time by category, as bars."""

from collections.abc import Collection, Mapping

from turntrace_analysis import words

from turntrace_cli.views.terminal import Line, colour_of, fit, flow, safe

_MODEL_PARTS = {"retry": "retries", "first_token": "first token", "generating": "generating", "unsplit": "not split"}


def category_lines(
    by_category: Mapping[str, int],
    width: int,
    model_time: Mapping[str, int] | None = None,
    unreported: Collection[str] = (),
) -> list[Line]:
    """One bar for each category, as its share of the whole, and what is known of the inside of the model's time."""
    total = sum(by_category.values()) or 1
    name_width = min(20, max(len(safe(name)) for name in by_category))
    room = min(width, 100) - name_width - 19
    lines = []
    for name, nanos in by_category.items():
        label: Line = [("  ", ""), *fit([(safe(name), "" if nanos else "dim")], name_width)]
        if name in unreported and not nanos:
            lines.append([*label, ("   not reported", "dim")])
            continue
        share = nanos / total
        percent = "<1%" if 0 < share < 0.005 else f"{share:.0%}"
        bar = "■" * round(share * room) or ("▏" if nanos else "")
        figures = f" {words.duration(nanos):>8} {percent:>5}  "
        lines.append([*label, (figures, "" if nanos else "dim"), (bar, colour_of(name))])
        if name == "model" and model_time and model_time["unsplit"] < nanos:
            parts = [f"{_MODEL_PARTS[part]} {words.duration(time)}" for part, time in model_time.items() if time]
            lines += [[("    " + text, "dim")] for text in flow(parts, width - 4)]
    return lines

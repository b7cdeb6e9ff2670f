"""Paragraphs and tables that fit a width."""

import textwrap
from collections.abc import Collection, Iterator, Sequence

from turntrace_cli.views.terminal import Line, Piece, cells, fit, safe

_MIN_NAME_WIDTH = 8


def paragraph(sentence: str, style: str, width: int) -> Iterator[Line]:
    sentence = safe(sentence)
    for text in textwrap.wrap(sentence, width * len(sentence) // (cells(sentence) or 1) or 1, break_on_hyphens=False):
        yield fit([(text, style)], width)


def table(
    headings: Sequence[str],
    rows: Sequence[Sequence[Piece]],
    width: int,
    aligned_with: Sequence[Sequence[Piece]] = (),
    left: Collection[int] = (),
) -> Iterator[Line]:
    """The first column holds names, and is cut to fit. The others stand to the right, but for those in `left`."""
    heading: Sequence[Piece] = [(text, "dim" if number else "bold") for number, text in enumerate(headings)]
    measured = aligned_with or [heading, *rows]
    longest_name, *widths = (max(cells(text) for text, _ in column) for column in zip(*measured, strict=True))
    name_width = max(_MIN_NAME_WIDTH, min(longest_name, width - sum(widths) - 2 * len(widths)))
    for name, *figures in [heading, *rows]:
        line = fit([name], name_width)
        for number, (text, style) in enumerate(figures[: len(headings) - 1], 1):
            room = widths[number - 1]
            line.append(("  " + (text.ljust(room) if number in left else text.rjust(room)), style))
        yield line

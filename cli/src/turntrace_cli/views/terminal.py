"""Lines of styled text that fit a terminal, and in which a name is never a control sequence."""

import os
import shutil
from collections.abc import Iterable
from typing import IO

import click
lazy from wcwidth import wcswidth

Piece = tuple[str, str]  # text and style: a colour, "bold", "dim" or ""
Line = list[Piece]

_COLOURS = {"model": "blue", "user": "yellow", "hook": "magenta", "tool": "green", "other": "bright_black"}
_IN_ASCII = str.maketrans("■▏─│├└┄┆·×…→", "#|-|+`~:-x~>")  # noqa: RUF001
_MAX_TEXT = 1000


def colour_of(category: str) -> str:
    return _COLOURS.get(category, "cyan")


def safe(text: str) -> str:
    """The text on one line, with control characters spelled out."""
    text = text[:_MAX_TEXT]
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cells(text: str) -> int:
    if text.translate(_IN_ASCII).isascii():
        return len(text)
    return max(0, int(wcswidth(text)))


def width_of(line: Line) -> int:
    return sum(cells(text) for text, _ in line)


def fit(line: Line, width: int) -> Line:
    """The line padded, or cut with an ellipsis, to exactly this width."""
    if width_of(line) > width:
        kept: Line = []
        room = width - 1
        for text, style in line:
            if cells(text) > room:
                text = text[: max(room, 0)]
                while text and cells(text) > room:
                    text = text[:-1]
                kept.append((text + "…", style))
                break
            kept.append((text, style))
            room -= cells(text)
        line = kept
    return [*line, (" " * (width - width_of(line)), "")]


def flow(parts: Iterable[str], width: int) -> list[str]:
    """Parts joined by dots, on as few lines as fit."""
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and cells(lines[-1]) + 3 + cells(part) <= width:
            lines[-1] += " · " + part
        else:
            lines.append(part)
    return lines


class Terminal:
    """A stream, with what it can show. It obeys `COLUMNS`, `NO_COLOR` and `FORCE_COLOR`."""

    def __init__(self, stream: IO[str], colour: bool | None = None, width: int | None = None) -> None:
        self.stream = stream
        self.is_screen = stream.isatty() and os.environ.get("TERM") != "dumb"
        if colour is None:
            colour = not os.environ.get("NO_COLOR") and (self.is_screen or bool(os.environ.get("FORCE_COLOR")))
        self.colour = colour
        self._width = width
        self.encoding = getattr(stream, "encoding", None) or "utf-8"

    @property
    def size(self) -> os.terminal_size:
        fallback = os.get_terminal_size(self.stream.fileno()) if self.is_screen else (0, 0)
        if self.is_screen or os.environ.get("COLUMNS"):
            return shutil.get_terminal_size((fallback[0] or 80, fallback[1] or 24))
        return os.terminal_size((80, 24))

    @property
    def width(self) -> int:
        return max(50, min(self._width or self.size.columns, 200))

    def write(self, lines: Iterable[Line]) -> None:
        text = "".join("".join(map(self._styled, line)).rstrip(" ") + "\n" for line in lines)
        if not self.encoding.lower().startswith("utf"):
            text = text.translate(_IN_ASCII).encode(self.encoding, "replace").decode(self.encoding)
        click.echo(text, self.stream, nl=False, color=self.colour)

    def _styled(self, piece: Piece) -> str:
        text, style = piece
        if not (self.colour and style and text.strip()):
            return text
        return click.style(text, **{style: True} if style in ("bold", "dim") else {"fg": style})

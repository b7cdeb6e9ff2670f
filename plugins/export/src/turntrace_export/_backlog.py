"""Spans that wait on disk for an endpoint, in files that `send` can finish."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turntrace import reraise_interruption

from ._folder import RecordingFolder
from ._losses import cannot_write
from ._threads import yield_gil
from .files import Kind
from .otlp import Record, decode_json, json_lines

_FILE_SPANS = 2048
_READ_BYTES = 200_000


class Position(NamedTuple):
    path: Path
    offset: int = 0
    """Up to where the file has been dealt with."""


class Backlog:
    """Not for several threads at once. A method that writes returns the spans that the disk would not take."""

    def __init__(self, new_folder: Callable[[Kind], RecordingFolder]) -> None:
        self.waiting: deque[Position] = deque()
        """The finished files that this process still has to deliver."""
        self.problem = ""
        """Why the latest write failed."""
        self._open, self._copies, self._refused = (new_folder(Kind.UNSENT) for _ in range(3))
        self._rejected = new_folder(Kind.SPANS)
        self.path = self._open.path
        self._spans_in_file = 0
        self._file: Path | None = None  # the one that is being filled

    def __bool__(self) -> bool:
        return bool(self.waiting or self._file)

    def add(self, spans: list[Record]) -> list[Record]:
        return self._write(self._open, spans, self._on_added)

    def leave_for_send(self, spans: list[Record]) -> list[Record]:
        """This process does not offer them again."""
        return self._write(self._refused, spans)

    def record(self, spans: list[Record]) -> list[Record]:
        """Keep them as an ordinary recording, which `send` takes only if it is named."""
        return self._write(self._rejected, spans)

    def copy(self, spans: list[Record]) -> list[Path] | None:
        """Write files that hold only these spans, and are not waiting. None if the disk would not take them all."""
        paths: dict[Path, None] = {}
        left = self._write(self._copies, spans, lambda path, _: paths.setdefault(path))
        self._copies.rotate()
        if left:
            remove(paths)
        return None if left else list(paths)

    def next_file(self) -> Position | None:
        if not self.waiting:
            self._finish_file()
        return self.waiting.popleft() if self.waiting else None

    def _on_added(self, path: Path, count: int) -> None:
        if self._file and self._file != path:
            self.waiting.append(Position(self._file))
            self._spans_in_file = 0
        self._file = path
        self._spans_in_file += count
        if self._spans_in_file >= _FILE_SPANS:
            self._finish_file()

    def _finish_file(self) -> None:
        if self._file:
            self.waiting.append(Position(self._file))
        self._open.rotate()
        self._file, self._spans_in_file = None, 0

    def _write(
        self,
        folder: RecordingFolder,
        spans: list[Record],
        on_line: Callable[[Path, int], object] = lambda path, count: None,
    ) -> list[Record]:
        written = 0
        try:
            for line in json_lines(spans, folder.file_bytes // 2):
                on_line(folder.append(line.data), line.records)
                written, self.problem = written + line.records, ""
                yield_gil()
        except OSError as error:
            reraise_interruption(error)
            self.problem = cannot_write(self.path, error)
        return spans[written:]


def read_batch(position: Position) -> tuple[list[Record], Position | None]:
    """The next spans of a file, and where the rest begins, if there is more. Raises OSError or ValueError."""
    with position.path.open("rb") as file:
        file.seek(position.offset)
        requests = decode_json(b"".join(file.readlines(_READ_BYTES)))
        rest = Position(position.path, file.tell())
        return [span for request in requests for span in request.spans()], rest if file.read(1) else None


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()

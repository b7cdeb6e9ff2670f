"""One writer's files in the recording folder: private, rotating, and under the folder's cap."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from . import files
from ._cap import CROWDED, Cap
from .files import FileName, Kind

_FILE_BYTES = 16 * 2**20
_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)


class RecordingFolder:
    """Appends lines of OTLP JSON to one writer's files. Not for several threads at once.

    Nothing is created before the first write. `notify(key, message)` hears of the cap and of a folder that vanished.
    Pass `received=True` for records that are not in the order they ended: the files' names tell the reader so.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        max_gb: float = 4,
        *,
        notify: Callable[[str, str], None] = lambda key, message: None,
        kind: Kind = Kind.SPANS,
        run_id: str = "",
        received: bool = False,
    ) -> None:
        self.path = absolute(path)
        self.current: Path | None = None
        self.file_bytes = int(min(_FILE_BYTES, max_gb * 1e9 / 8))
        self.cap = Cap(self.path, max_gb * 1e9, self.file_bytes, notify)
        self._notify = notify
        self._kind = kind
        self._writer = files.new_writer(run_id, received=received)
        self._number = self._size = 0
        self._was_made = False

    def append(self, lines: bytes) -> Path:
        """Write one or more lines, whole or not at all, and return the file. Raises OSError."""
        lines = lines if lines.endswith(b"\n") else lines + b"\n"
        if self._size + len(lines) > self.file_bytes:
            self.rotate()
        self.cap.make_room(len(lines))
        if self.current:
            with suppress(FileNotFoundError):
                return self._write(self.current, lines, 0)
        self._make_folder()
        self._number += 1
        self._size = 0
        return self._write(self._path_of(self._kind, self._number), lines, os.O_CREAT | os.O_EXCL)

    def rotate(self) -> None:
        """Have the next line start a new file."""
        self.current, self._size = None, 0

    def replace(self, parts: Iterable[bytes]) -> None:
        """Replace this writer's side file in one step. Raises OSError."""
        self._make_folder()
        draft = self._path_of(Kind.DRAFT)
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(parts)
            draft.replace(self._path_of(self._kind))
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def remove(self) -> None:
        """Remove this writer's side file. Raises OSError."""
        self._path_of(self._kind).unlink(missing_ok=True)

    def _path_of(self, kind: Kind, number: int = 0) -> Path:
        return self.path / str(FileName(self._writer, os.getpid(), number, kind))

    def _write(self, path: Path, lines: bytes, flags: int) -> Path:
        # Opened for each write, so that no handle is left for a fork to share or a daemon to close.
        self.current = None
        with open(os.open(path, _APPEND | flags, 0o600), "wb", buffering=0) as file:
            rest = memoryview(lines)
            try:
                while rest:
                    rest = rest[os.write(file.fileno(), rest) :]
            except OSError:
                if self._size:
                    file.truncate(self._size)
                    self.current = path
                else:
                    file.close()
                    path.unlink(missing_ok=True)
                raise
        if not flags:
            path.stat()  # if `send` took the file meanwhile, it may have missed these lines
        self.current, self._size = path, self._size + len(lines)
        return path

    def _make_folder(self) -> None:
        if self._was_made and self.path.is_dir():
            return
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        if self._was_made and self._number:
            self._notify("folder", f"turntrace: {self.path} was deleted with its recordings; it is made anew")
        ignore = self.path / ".gitignore"
        if not ignore.exists():
            with os.scandir(self.path) as entries:
                is_shared = any(not files.parse(entry.name) for entry in islice(entries, CROWDED))
                is_shared = is_shared or any(entries)  # too many to tell
            with suppress(FileExistsError), ignore.open("x") as file:
                file.write("/*[0-9]T[0-9]*Z-[0-9]*-*\n" if is_shared else "*\n")
        self._was_made = True


def absolute(path: str | os.PathLike[str]) -> Path:
    """If the working directory has been deleted, the path stays relative, and writing to it fails like any other."""
    try:
        return Path(path).absolute()
    except OSError:
        return Path(path)

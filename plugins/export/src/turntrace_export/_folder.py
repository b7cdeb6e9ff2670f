"""The recording folder: private, rotating files of OTLP JSON Lines under one cap."""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

UNSENT = ".unsent.jsonl"
_FILE_BYTES = 16 * 2**20
_DISK_RESERVE = 256 * 2**20
_OUR_FILE = (
    r"((?:listen-)?\d{8}T\d{6}Z-(\d+)-[0-9a-f]+)(?:-(\d{4,}))?((?:\.sending)?\.unsent\.jsonl|\.jsonl|\.open(?:\.new)?)"
)
_WRITE = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)


class RecordingFolder:
    """Appends lines of OTLP JSON to one writer's files. Not for several threads at once.

    Nothing is created before the first write. `notify(key, message)` hears of the cap and of a folder that vanished.
    Pass `received=True` for spans that are not in the order they ended: the files' names tell the reader so.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        max_gb: float = 4,
        *,
        notify: Callable[[str, str], None] = lambda key, message: None,
        unsent: bool = False,
        tag: str = "",
        received: bool = False,
    ) -> None:
        self.path = Path(path).absolute()
        self.current: Path | None = None
        self._cap = max_gb * 1e9
        self.file_bytes = int(min(_FILE_BYTES, self._cap / 8))
        self._notify = notify
        self._unsent = unsent
        self._name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}-{tag}{os.urandom(4).hex()}"
        if received:
            self._name = f"listen-{self._name}"
        self._rotations = self._size = 0
        self._allowance = 0.0  # what may be written before the folder is measured again
        self._was_made = False

    def append(self, line: bytes) -> Path:
        """Write a line of JSON, or several, whole or not at all, and return the file. Raises OSError."""
        line = line if line.endswith(b"\n") else line + b"\n"
        if self._size + len(line) > self.file_bytes:
            self.rotate()
        if len(line) > self._allowance:
            self._make_room(max(self.file_bytes, len(line)))
        self._allowance -= len(line)
        if self.current:
            with suppress(FileNotFoundError):
                return self._write(self.current, line, 0)
        self._prepare()
        self._rotations += 1
        self._size = 0
        suffix = UNSENT if self._unsent else ".jsonl"
        return self._write(self.path / f"{self._name}-{self._rotations:04}{suffix}", line, os.O_CREAT | os.O_EXCL)

    def rotate(self) -> None:
        """Have the next line start a new file."""
        self.current, self._size = None, 0

    def note(self, parts: Iterable[bytes] | None) -> None:
        """Replace this writer's side file in one step, or remove it. Raises OSError."""
        side, draft = self.path / f"{self._name}.open", self.path / f"{self._name}.open.new"
        if parts is None:
            side.unlink(missing_ok=True)
            return
        self._prepare()
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(parts)
            draft.replace(side)
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def _write(self, path: Path, line: bytes, flags: int) -> Path:
        # Opened for each line, so that no handle is left for a fork to share or a daemon to close.
        self.current = None
        file = os.open(path, _WRITE | flags, 0o600)
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(file, rest) :]
        except OSError:
            if self._size:
                os.ftruncate(file, self._size)
                self.current = path
            raise
        finally:
            os.close(file)
            if rest and not self._size:
                path.unlink(missing_ok=True)
        if not flags:
            path.stat()  # if `send` took the file meanwhile, it may have missed this line
        self.current, self._size = path, self._size + len(line)
        return path

    def _prepare(self) -> None:
        if self._was_made and self.path.is_dir():
            return
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        if self._was_made:
            self._notify("folder", f"turntrace: {self.path} was deleted with its recordings; it is made anew")
        ignore = self.path / ".gitignore"
        if not ignore.exists():
            is_shared = any(not re.fullmatch(_OUR_FILE, name) for name in os.listdir(self.path))
            with suppress(FileExistsError), ignore.open("x") as file:
                file.write("/*[0-9]T[0-9]*Z-[0-9]*-*\n" if is_shared else "*\n")
        self._was_made = True

    def _make_room(self, needed: float) -> None:
        total, finished = self._survey()
        for _, size, path in sorted(finished):
            if total + needed <= self._cap:
                break
            with suppress(OSError):
                os.unlink(path)
                total -= size
                self._notify(
                    "cap",
                    f"turntrace: {self.path} has reached record_max_gb ({self._cap / 1e9:g}); "
                    "the oldest recordings are being deleted",
                )
        if total + needed > self._cap and self.path.is_dir():  # what is left may not be deleted
            import shutil

            if shutil.disk_usage(self.path).free < _DISK_RESERVE:
                raise OSError("it is over record_max_gb, and the disk is nearly full")
        self._allowance = needed

    def _survey(self) -> tuple[int, list[tuple[float, int, str]]]:
        """The size of all our files, and the time, size and path of each that may be deleted."""
        files = []
        newest: dict[str, int] = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                if found := re.fullmatch(_OUR_FILE, entry.name):
                    with suppress(FileNotFoundError):
                        files.append((found, entry.stat(follow_symlinks=False), entry.path))
                    newest[found[1]] = max(newest.get(found[1], 0), int(found[3] or 0))
        finished = [
            (stat.st_mtime, stat.st_size, path)
            for found, stat, path in files
            if not found[4].endswith(UNSENT)
            and (0 < int(found[3] or 0) < newest[found[1]] or not _may_be_writing(int(found[2]), stat.st_mtime))
        ]
        return sum(stat.st_size for _, stat, _ in files), finished


def _may_be_writing(pid: int, last_write: float) -> bool:
    # A writer whose file is deleted starts another, so a wrong guess costs only old spans.
    if time.time() - last_write > 3600:
        return False
    try:
        if os.name == "posix":  # on Windows, this would end the process
            os.kill(pid, 0)
    except PermissionError:
        pass
    except (OSError, OverflowError):
        return False
    return True

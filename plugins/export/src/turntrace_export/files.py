"""The names of a recording's files: `[listen-]WRITER[-NNNN]SUFFIX`."""

import enum
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

DEFAULT_FOLDER = ".turntrace"
_RECEIVED = "listen-"


class Kind(enum.Enum):
    """What a file holds. The value is its suffix."""

    SPANS = ".jsonl"
    UNSENT = ".unsent.jsonl"
    SENDING = ".sending.unsent.jsonl"
    """Unsent spans that a `send` is working on."""
    LOGS = ".logs"
    """Lines of log records. Whoever reads `*.jsonl` as spans must not meet them."""
    OPEN = ".open"
    """The side file: the spans that are still open."""
    OPEN_UNSENT = ".unsent.open"
    """The side file of a process that delivers by OTLP. If the process is killed, `send` delivers these spans."""
    DRAFT = ".open.new"
    """A side file that is being written."""


UNSENT_KINDS = (Kind.UNSENT, Kind.SENDING, Kind.OPEN_UNSENT)
"""These are for `send`, and are never deleted to make room."""


class FileName(NamedTuple):
    writer: str
    """Unique to one writer of one process. It has the prefix `listen-` if the records were received."""
    pid: int
    number: int
    """Counts the writer's files from 1. It is 0 for a side file."""
    kind: Kind

    @property
    def received(self) -> bool:
        """Whether the records came from another program, and so stand in no particular order."""
        return self.writer.startswith(_RECEIVED)

    def __str__(self) -> str:
        return self.writer + (f"-{self.number:04}" if self.number else "") + self.kind.value


_KINDS = {kind.value: kind for kind in Kind}
_NAME = re.compile(rf"((?:{_RECEIVED})?\d{{8}}T\d{{6}}Z-(\d+)-[0-9a-f]+)(?:-(\d{{4,}}))?(\.[.a-z]+)")


def parse(name: str) -> FileName | None:
    """What a file's name says, or None if the file is not part of a recording."""
    found = _NAME.fullmatch(name)
    if not found or found[4] not in _KINDS:
        return None
    return FileName(found[1], int(found[2]), int(found[3] or 0), _KINDS[found[4]])


def new_writer(run_id: str = "", *, received: bool = False) -> str:
    """A name for one writer's files. Its random part begins with the id of the run, if there is one."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return f"{_RECEIVED if received else ''}{now}-{os.getpid()}-{run_id}{os.urandom(4).hex()}"


def default_folder() -> str:
    """The folder that the commands use when none is named."""
    return os.path.expanduser(os.environ.get("TURNTRACE_RECORD_DIR") or DEFAULT_FOLDER)


def listing(folder: str | os.PathLike[str]) -> list[tuple[Path, FileName]]:
    """The recording's files in a folder, oldest writer first. A folder that does not exist has none."""
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError, NotADirectoryError:
        return []
    return [(Path(folder, name), parsed) for name in names if (parsed := parse(name))]


def files_of_run(folder: str | os.PathLike[str], run_id: str) -> list[Path]:
    """All that the processes of one `turntrace run` have written: spans, log records and side files."""
    return [
        path
        for path, name in listing(folder)
        if name.writer.rpartition("-")[2].startswith(run_id) and name.kind is not Kind.DRAFT
    ]

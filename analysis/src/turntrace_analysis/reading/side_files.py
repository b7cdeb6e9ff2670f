"""The recorder's side files, which note the spans that are still open."""

import time
from pathlib import Path
lazy import socket

import msgspec
from turntrace_export.otlp import Record, SideFile
lazy import psutil

FRESH_NS = 10 * 10**9
# The system gives a process's birth time to about a second.
_BIRTH_SLACK_SECONDS = 1


def open_spans(path: str) -> list[Record]:
    """The spans in a side file: `running` until now if their process lives, else `lost` at the time of the note."""
    try:
        data = Path(path).read_bytes()
    except FileNotFoundError:  # its last span has just ended
        return []
    note = msgspec.json.decode(data, type=SideFile, strict=False)
    now = time.time_ns()
    running = _is_alive(note) if note.host == socket.gethostname() else now - note.noted_unix_nano < FRESH_NS
    records = note.spans()
    for record in records:
        record.unfinished = "running" if running else "lost"
        record.end_time_unix_nano = max(now, note.noted_unix_nano) if running else note.noted_unix_nano
    return records


def _is_alive(note: SideFile) -> bool:
    try:
        process = psutil.Process(note.pid)
        born_before = process.create_time() <= note.noted_unix_nano / 1e9 + _BIRTH_SLACK_SECONDS
        return bool(born_before and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess, ValueError, OverflowError:
        return False

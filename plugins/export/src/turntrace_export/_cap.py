"""Keeping the recording folder under `record_max_gb`, at a cost that does not grow with the number of its files."""

import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
lazy import shutil

lazy from turntrace import start_native_thread  # a reader of recordings does not need the tracer

from . import files

CROWDED = 500  # a folder with more files takes too long to measure while spans wait
_DISK_RESERVE = 256 * 2**20

_trimming: dict[Path, int] = {}  # the crowded folders that a thread is measuring, each with the thread's process


class Cap:
    """Measures the folder, and deletes the oldest recordings, once for every `step` bytes that a writer adds."""

    def __init__(self, folder: Path, max_bytes: float, step: int, notify: Callable[[str, str], None]) -> None:
        self._folder, self._max_bytes, self._step, self._notify = folder, max_bytes, step, notify
        self._allowance: float | None = None  # what may be written before the folder is measured again
        self._is_over = False

    def make_room(self, size: int) -> None:
        """Call before each write. Raises OSError if the folder must stay over its cap, and the disk is nearly full."""
        if self._allowance is None:
            # Where every job is a process, each writes little. They share the work of measuring by drawing lots.
            self._allowance = random.SystemRandom().uniform(0, self._step / 4) if self._is_crowded() else 0
        if size > self._allowance:
            needed = max(self._step, size)
            if not self._is_crowded():
                self._trim(needed)
            elif _trimming.get(self._folder) != os.getpid():
                _trimming[self._folder] = os.getpid()
                if not start_native_thread(lambda: self._trim_in_background(needed)):
                    self._trim_in_background(needed)
            if self._is_over and self._is_disk_full():
                raise OSError("it is over record_max_gb, and the disk is nearly full")
            self._allowance = needed
        self._allowance -= size

    def _is_crowded(self) -> bool:
        with suppress(OSError), os.scandir(self._folder) as entries:
            return any(islice(entries, CROWDED, None))
        return False

    def _is_disk_full(self) -> bool:
        return self._folder.is_dir() and shutil.disk_usage(self._folder).free < _DISK_RESERVE

    def _trim_in_background(self, needed: int) -> None:
        try:
            with suppress(OSError):
                self._trim(needed)
        finally:
            _trimming.pop(self._folder, None)

    def _trim(self, needed: int) -> None:
        ours = self._our_files()
        excess = sum(stat.st_size for _, stat in ours) + needed - self._max_bytes
        if excess > 0:
            newest: dict[str, int] = {}
            for name, _ in ours:
                newest[name.writer] = max(newest.get(name.writer, 0), name.number)
            for name, stat in sorted(ours, key=lambda file: (file[1].st_mtime, file[0].number)):
                if excess <= 0:
                    break
                is_finished = 0 < name.number < newest[name.writer] or not _may_be_writing(name.pid, stat.st_mtime)
                if is_finished and name.kind not in files.UNSENT_KINDS and self._delete(name):
                    excess -= stat.st_size
        self._is_over = excess > 0

    def _our_files(self) -> list[tuple[files.FileName, os.stat_result]]:
        ours = []
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                if name := files.parse(entry.name):
                    with suppress(FileNotFoundError):
                        ours.append((name, entry.stat(follow_symlinks=False)))
        return ours

    def _delete(self, name: files.FileName) -> bool:
        try:
            (self._folder / str(name)).unlink()
        except OSError:
            return False
        cap = f"record_max_gb ({self._max_bytes / 1e9:g})"
        self._notify("cap", f"turntrace: {self._folder} has reached {cap}; the oldest recordings are being deleted")
        return True


def wait_for_trimming(deadline: float) -> None:
    while os.getpid() in list(_trimming.values()) and time.monotonic() < deadline:
        time.sleep(0.01)


def _may_be_writing(pid: int, last_write: float) -> bool:
    # A writer whose file is deleted starts another, so a wrong guess costs only old spans.
    if time.time() - last_write > 3600:
        return False
    try:
        if os.name == "posix":  # on Windows, this would end the process
            os.kill(pid, 0)
    except PermissionError:
        pass
    except OSError, OverflowError:
        return False
    return True

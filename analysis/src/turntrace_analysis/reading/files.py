"""From the paths a user names to plain UTF-8 files, cut into blocks of whole JSON documents."""

import codecs
import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple
lazy import tempfile

from turntrace_export.files import Kind, parse

from turntrace_analysis.errors import InputError
from turntrace_analysis.reading.unpacking import HEAD_BYTES, chunks_of, is_packed, unpacked

BLOCK_BYTES = 256 * 1024  # so little that its records stay in the processor's cache
MAX_DOCUMENT_BYTES = 256 * 1024**2
MAX_UNPACKED_BYTES = 8 * 1024**3
SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".logs", ".gz", ".zst", ".open")

# Inside one JSON document, a comma always stands between a closing and an opening bracket.
_BETWEEN_DOCUMENTS = re.compile(rb"[}\]][ \t\r]*\n\s*(?=[{\[])")
_STEP = 16 * 1024
_OVERLAP = 64


def files_in(folder: str) -> list[str]:
    """The files beneath a folder that may hold spans."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if name == ".turntrace" or not name.startswith((".", "node_modules"))]
        found += [os.path.join(parent, name) for name in names if name.lower().endswith(SUFFIXES) and name[0] != "."]
    return sorted(found)


def _raise(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


class File:
    """A file up to the size it had when it was found, so that every pass over it sees the same spans."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = "standard input" if path == "-" else path
        self.start = self.size = self.modified = 0
        self._copy: IO[bytes] | None = None
        recording = parse(os.path.basename(path))
        self.is_recording = recording is not None
        """Whether turntrace wrote it on this clock, so that all its spans had ended when it was last modified."""
        is_ordered = recording and not recording.received and recording.kind is Kind.SPANS
        self.process = os.path.join(os.path.dirname(path), recording.writer) if recording and is_ordered else None
        """Which process wrote it, if it holds that process's spans in the order they ended."""
        self.rotation = recording.number if recording else 0
        try:
            if path == "-":
                self._copy_from(chunks_of(sys.stdin.buffer.read))
            elif not os.path.isfile(path):
                with open(path, "rb") as pipe:
                    self._copy_from(chunks_of(pipe.read))
            else:
                stat = os.stat(path)
                self.size, self.modified = stat.st_size, stat.st_mtime_ns
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror or error}") from None

    def prepare(self) -> None:
        """Undo compression and UTF-16, and step over a byte-order mark. Call it before reading."""
        head = self.read(self.start, HEAD_BYTES)
        try:
            if is_packed(head):
                with self._open() as packed:
                    self._copy_from(unpacked(packed, head))
                head = self.read(0, HEAD_BYTES)
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                with self._open() as wide:
                    self._copy_from(chunks_of(codecs.EncodedFile(wide, "utf-8", "utf-16", "replace").read))
            elif head.startswith(codecs.BOM_UTF8):
                self.start = len(codecs.BOM_UTF8)
        except OSError as error:
            raise InputError(f"{self.name}: cannot be unpacked ({error})") from None

    def _copy_from(self, chunks: Iterable[bytes]) -> None:
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        for chunk in chunks:
            copy.write(chunk)
            if copy.tell() > MAX_UNPACKED_BYTES:
                copy.close()
                raise InputError(f"{self.name}: over {MAX_UNPACKED_BYTES >> 30} GB; save it as a plain file first")
        self.close()
        self._copy, self.size, self.is_recording, self.process = copy, copy.tell(), False, None

    @property
    def is_copy(self) -> bool:
        """Whether it was unpacked into a temporary file, which no other process can open."""
        return self._copy is not None

    def close(self) -> None:
        if self._copy:
            self._copy.close()

    __del__ = close

    def _open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self._copy:
            self._copy.seek(0)
            return contextlib.nullcontext(self._copy)
        return open(self.path, "rb", buffering=0)

    def read(self, at: int, length: int) -> bytes:
        try:
            with self._open() as stream:
                stream.seek(at)
                return stream.read(max(0, min(length, self.size - at)))
        except FileNotFoundError:  # the recorder removes its oldest files as it goes
            return b""
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from None

    def blocks(self) -> Iterator[Block]:
        at = self.start
        while at < self.size:
            end = self._document_after(at + BLOCK_BYTES, self.size)
            yield Block(self, at, end)
            at = end

    def blocks_backwards(self) -> Iterator[Block]:
        end, reach = self.size, BLOCK_BYTES
        while end > self.start:
            at = self._document_after(end - reach, end) if end - reach > self.start else self.start
            if at < end:
                yield Block(self, at, end)
            end, reach = at, BLOCK_BYTES if at < end else reach * 2

    def _document_after(self, start: int, limit: int) -> int:
        """Where the first document after `start` begins, or `limit`."""
        for at in range(start, limit, _STEP):
            if at - start > MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"{self.name}: holds a JSON document of over {MAX_DOCUMENT_BYTES >> 20} MB; "
                    "export it as JSON Lines, or in parts"
                )
            chunk = self.read(at, _STEP + _OVERLAP)
            newline = chunk.find(b"\n")
            if newline >= 0 and (gap := _BETWEEN_DOCUMENTS.search(chunk, max(0, newline - _OVERLAP))):
                return min(at + gap.end(), limit)
        return limit

    def lines_before(self, end: int) -> int:
        return sum(self.read(at, min(BLOCK_BYTES, end - at)).count(b"\n") for at in range(0, end, BLOCK_BYTES))


class Block(NamedTuple):
    file: File
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def read(self) -> bytes:
        return self.file.read(self.start, self.size)

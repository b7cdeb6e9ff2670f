"""Delivering files of OTLP JSON, for the `send` command."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ._folder import RecordingFolder
from .files import Kind

if TYPE_CHECKING:
    from ._outgoing import Outgoing

UNSENT = Kind.UNSENT.value
_CLAIMED = f".sending{UNSENT}"
_BATCH_SPANS = 512
_BATCH_BYTES = 2**20
_TIMEOUT_SECONDS = 5

Read = Callable[[Path], Iterable[bytes]]


class Sender:
    """Posts spans by the official exporter, to `endpoint` or else where the `OTEL_*` variables say.

    `read` gives a file's bytes in blocks of whole JSON documents. Raises ValueError if there is nowhere to send to.
    """

    def __init__(self, read: Read, endpoint: str | None = None) -> None:
        from ._endpoint import Endpoint, is_grpc, variable, wants_otlp

        if not (endpoint or variable("traces", "ENDPOINT") or wants_otlp("traces")):
            raise ValueError("there is no endpoint; give --endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT")
        if endpoint and not is_grpc("traces"):
            if not re.match(r"https?://[^/]", endpoint):
                raise ValueError("the endpoint must begin with http:// or https://")
            if re.fullmatch(r"https?://[^/]+/?", endpoint):
                endpoint = f"{endpoint.rstrip('/')}/v1/traces"
        timeout = None if variable("traces", "TIMEOUT") else _TIMEOUT_SECONDS
        self._endpoint = Endpoint("traces", endpoint=endpoint, timeout=timeout)
        self._read = read
        self.delivered = 0
        self.refused = 0
        """Spans that the endpoint would not take even alone."""
        self.damaged: dict[Path, str] = {}
        """Files of which some part could not be read, and why."""
        self.reason = ""
        """Why the endpoint last declined."""
        self.is_down = False

    @staticmethod
    def unsent_in(folder: Path) -> list[Path]:
        return sorted(path for path in folder.iterdir() if path.name.endswith(UNSENT)) if folder.is_dir() else []

    def send(self, path: Path) -> bool:
        """Return whether the endpoint took every span. An unsent file is marked once it is through."""
        if not path.name.endswith(UNSENT):
            return self._post(path, path) == []
        stem = path.name.removesuffix(_CLAIMED).removesuffix(UNSENT)
        claimed = path.with_name(stem + _CLAIMED)
        before = self.delivered
        try:
            path.rename(claimed)  # a process that is still writing to it now starts another
            refused = self._post(claimed, path)
            if refused is None or (refused and self.delivered == before):
                claimed.rename(path.with_name(stem + UNSENT))
                return False
            self._keep(refused, path.parent)
            claimed.rename(path.with_name(f"{stem}.jsonl"))
        except FileNotFoundError:  # its own process, or another `send`, has it
            return True
        return not refused

    def _post(self, path: Path, name: Path) -> "list[Outgoing] | None":
        """The spans that were refused one by one, or None if a whole batch was."""
        refused: list[Outgoing] = []
        for batch in self._batches(path, name):
            began = time.monotonic()
            left = self._endpoint.post(batch)
            self.delivered += len(batch) - len(left)
            self.reason = self._endpoint.reason if left else self.reason
            if len(left) == len(batch):
                self.is_down = time.monotonic() - began > 2  # the exporter has retried, or waited
                if self.is_down or len(batch) > 1:
                    return None
            refused += left
        self.refused += len(refused)
        return refused

    def _batches(self, path: Path, name: Path) -> "Iterator[list[Outgoing]]":
        from ._decode import decode

        batch: list[Outgoing] = []
        size = 0
        for block in self._read(path):
            for document in filter(bytes.strip, re.split(rb"(?<=\n)(?=\{)", block)):
                try:
                    batch += decode(document)
                except ValueError as error:
                    is_torn = document.startswith(b'{"resourceSpans"') and not document.rstrip().endswith(b"}]}]}]}")
                    if not (is_torn and b"\n" not in document):  # a killed process's last line is harmless
                        self.damaged.setdefault(name, str(error))
                size += len(document)
                while len(batch) >= _BATCH_SPANS or (batch and size >= _BATCH_BYTES):
                    yield batch[:_BATCH_SPANS]
                    batch, size = batch[_BATCH_SPANS:], 0
        if batch:
            yield batch

    def _keep(self, refused: "list[Outgoing]", folder: Path) -> None:
        from ._encode import encode, lines

        rest = RecordingFolder(folder, float("inf"), kind=Kind.UNSENT)
        for line, _ in lines(map(encode, refused), rest.file_bytes):
            rest.append(line)

"""Delivering the spans in files, for the `send` command."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import msgpack

from . import files
from ._endpoint import Endpoint
from ._folder import RecordingFolder
from ._variables import OtlpVariables, positive_number
from .files import FileName, Kind
from .otlp import Record, json_lines, normalize
from .otlp.protobuf import encode_spans

_BATCH_BYTES = 2**20
_TIMEOUT_SECONDS = 5
_RETRY_FOR_SECONDS = 4


class Sender:
    """Posts to `url`, or else to where the `OTEL_*` variables say. Raises ValueError if there is nowhere to send to.

    `read` gives a file's spans, a part at a time.
    """

    def __init__(self, read: Callable[[Path], Iterable[list[Record]]], url: str | None = None) -> None:
        variables = OtlpVariables("traces")
        if not (url or variables.get("ENDPOINT") or variables.wants_otlp):
            raise ValueError("there is no endpoint; give --endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT")
        if url and not variables.is_grpc:
            if not re.match(r"https?://[^/]", url):
                raise ValueError("the endpoint must begin with http:// or https://")
            if re.fullmatch(r"https?://[^/]+/?", url):
                url = f"{url.rstrip('/')}/v1/traces"
        self._endpoint = Endpoint(variables, url, _TIMEOUT_SECONDS)
        self._read = read
        self._batch_size = positive_number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512)
        self.delivered = 0
        self.rejected = 0
        """Spans that the endpoint dropped from batches that it took. `rejection` is its reason."""
        self.rejection = ""
        self.invalid = 0
        """Spans that OTLP cannot carry: an id is missing, or a time is out of range."""
        self.is_down = False
        """Whether the endpoint has put off a batch for longer than is worth waiting."""

    @property
    def reason(self) -> str:
        """Why the endpoint last declined."""
        return self._endpoint.reason

    def send(self, path: Path) -> bool:
        """Return whether the endpoint took every batch. An unsent file then becomes an ordinary recording."""
        name = files.parse(path.name)
        if not name or name.kind not in files.UNSENT_KINDS:
            return self._send_as_it_stands(path)
        try:
            return self._send_side_file(path, name) if name.kind is Kind.OPEN_UNSENT else self._send_unsent(path, name)
        except FileNotFoundError:  # its own process, or another `send`, has it
            return True

    def _send_as_it_stands(self, path: Path) -> bool:
        left = 0
        for batch in self._batches(path):
            left += len(self._post(batch))
            if self.is_down:
                break
        return not left

    def _send_side_file(self, path: Path, name: FileName) -> bool:
        if not self._send_as_it_stands(path):
            return False
        path.rename(_as(Kind.OPEN, path, name))
        return True

    def _send_unsent(self, path: Path, name: FileName) -> bool:
        claimed = path.rename(_as(Kind.SENDING, path, name))  # a process that is still writing now starts another
        before = self.delivered + self.rejected
        left: list[Record] = []
        batches = self._batches(claimed)
        for batch in batches:
            left += (declined := self._post(batch))
            if self.is_down or len(declined) == len(batch) > 1:  # the rest would fare no better
                left += chain.from_iterable(batches)
        if left and self.delivered + self.rejected == before:
            claimed.rename(_as(Kind.UNSENT, path, name))
            return False
        # What is left moves to a file of its own, so that the next `send` does not repeat what was delivered.
        rest = RecordingFolder(path.parent, float("inf"), kind=Kind.UNSENT)
        for line in json_lines(left):
            rest.append(line.data)
        claimed.rename(_as(Kind.SPANS, path, name))
        return not left

    def _post(self, spans: list[Record]) -> list[Record]:
        """Return the spans that were not taken."""
        refused: list[Record] = []
        deadline = time.monotonic() + _RETRY_FOR_SECONDS
        while spans:
            receipt = self._endpoint.offer(spans, encode_spans, max_records=self._batch_size, isolate_bad_data=True)
            self.delivered += len(receipt.taken) + len(receipt.partly_rejected) - receipt.rejected
            self.rejected += receipt.rejected
            self.rejection = receipt.rejection or self.rejection
            refused += receipt.refused
            if spans := receipt.to_retry:
                if self._endpoint.retry_at > deadline:
                    self.is_down = True
                    break
                time.sleep(max(0, self._endpoint.retry_at - time.monotonic()))
        return refused + spans

    def _batches(self, path: Path) -> Iterator[list[Record]]:
        batch: list[Record] = []
        size = 0
        for spans in self._read(path):
            for span in spans:
                if span.end_time_unix_nano and self._is_valid(span):
                    batch.append(span)
                    with suppress(OverflowError):
                        size += len(msgpack.encode((span.attributes, span.events)))
                if len(batch) == self._batch_size or size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def _is_valid(self, span: Record) -> bool:
        normalize(span)
        with suppress(ValueError):
            if span.trace_id and span.span_id and encode_spans([span]):
                return True
        self.invalid += 1
        return False


def _as(kind: Kind, path: Path, name: FileName) -> Path:
    return path.with_name(str(name._replace(kind=kind)))

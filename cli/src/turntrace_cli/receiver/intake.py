"""What happens to a request once it has arrived, by HTTP or by gRPC."""

import gzip
import io
import os
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from turntrace_cli.receiver import batches

MAX_BODY_BYTES = 64 * 2**20
TOO_LARGE = f"the body is over {MAX_BODY_BYTES >> 20} MiB; send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE)"


class Refusal(Exception):
    """Why a request is not taken, with the HTTP status for that."""

    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


class Intake:
    """Unpacks, decodes and keeps one request at a time, so that only one takes up its full size in memory."""

    def __init__(self, keep: Callable[[batches.Batch], None], warn: Callable[[str], None]) -> None:
        self._keep, self._warn = keep, warn
        self._worker = ThreadPoolExecutor(1)

    def submit(self, signal: str, body: bytes, *, encoding: str = "", is_json: bool = False) -> Future[Message]:
        """The future gives the answer for the sender, or raises `Refusal`."""
        return self._worker.submit(self._take, signal, body, encoding, is_json)

    def report(self, refusal: Refusal) -> None:
        self._warn(f"refused a request ({refusal.status}): {refusal.reason}")

    def close(self) -> None:
        self._worker.shutdown()

    def _take(self, signal: str, body: bytes, encoding: str, is_json: bool) -> Message:
        answer = ExportTraceServiceResponse()  # while it is empty, it is the same for every signal
        if signal == "metrics":
            self._keep(batches.Batch([], [], len(body)))  # a batch without records tells that metrics have come
            return answer
        try:
            batch = batches.decode(signal, _unpack(body, encoding), is_json=is_json)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}") from None
        try:
            if batch.spans or batch.logs:
                self._keep(batch)
        except OSError as error:  # 503 asks the sender to try again
            cause = os.strerror(error.errno) if error.errno else error
            raise Refusal(503, f"the records could not be written: {cause}") from None
        if batch.rejected:
            answer.partial_success.rejected_spans = batch.rejected
            answer.partial_success.error_message = "spans without a trace id or a span id were left out"
            self._warn(answer.partial_success.error_message)
        return answer


def _unpack(body: bytes, encoding: str) -> bytes:
    """Never unpacks more than the limit, however much there is."""
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            body = zlib.decompressobj().decompress(body, MAX_BODY_BYTES + 1)
        elif encoding not in ("", "identity"):
            raise Refusal(415, "the Content-Encoding must be gzip, deflate or none")
    except OSError, EOFError, zlib.error:
        raise Refusal(400, f"the body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        del body  # the traceback would keep it alive
        raise Refusal(413, TOO_LARGE)
    return body

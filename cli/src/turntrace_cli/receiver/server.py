"""The OTLP/HTTP endpoint."""

import asyncio
import errno
import gzip
import io
import logging
import os
import re
import socket
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from turntrace_cli.receiver.batches import Batch, from_json, from_protobuf

MAX_BODY_BYTES = 20 * 2**20
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_LOOPBACK = re.compile(r"(localhost\.?|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_TOO_LARGE = f"the body is over {MAX_BODY_BYTES >> 20} MiB; send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE)"


class _Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


def bind(port: int) -> list[socket.socket]:
    """Both loopback addresses, since `localhost` can mean either. Raises OSError."""
    sockets = [socket.create_server(("127.0.0.1", port))]
    try:
        sockets.append(socket.create_server(("::1", sockets[0].getsockname()[1]), family=socket.AF_INET6))
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port:  # any other error means that there is no IPv6 here
            sockets[0].close()
            raise
    return sockets


class Receiver(logging.Handler):
    """`keep` gets one batch at a time, and its sender is answered when it returns. `warn` hears of each refusal."""

    def __init__(self, keep: Callable[[Batch], None], warn: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._keep, self._warn = keep, warn
        self._writer = ThreadPoolExecutor(1)

    def serve(self, sockets: list[socket.socket], on_ready: Callable[[], None]) -> None:
        """Until Ctrl-C or SIGTERM. Requests that have arrived are answered first."""
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.router.add_route("*", "/{path:.*}", self._answer)
        logging.getLogger("aiohttp").addHandler(self)
        with self._writer:
            web.run_app(
                app,
                sock=sockets,
                print=lambda *_: on_ready(),
                access_log=None,
                shutdown_timeout=2,
                auto_decompress=False,
            )

    def emit(self, record: logging.LogRecord) -> None:
        """The server library logs a traceback, with the bytes, for each request that it cannot parse."""
        cause = type(record.exc_info[1]).__name__ if record.exc_info else record.getMessage()
        self._warn(f"a request failed ({cause}); only plain OTLP/HTTP is taken, not gRPC or TLS")

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            _admit(request)
            body = await _read(request)
            response = ExportTraceServiceResponse()  # empty, it is the same for every signal
            if request.path.endswith("traces"):
                encoding = request.headers.get("Content-Encoding", "")
                storing = self._writer.submit(self._store, body, encoding, request.content_type)
                if rejected := await asyncio.wrap_future(storing):
                    response.partial_success.rejected_spans = rejected
                    response.partial_success.error_message = "spans without a trace id or a span id were left out"
                    self._warn(response.partial_success.error_message)
            return _reply(request, 200, response)
        except _Refusal as refusal:
            self._warn(f"refused a request ({refusal.status}): {refusal.reason}")
            return _reply(request, refusal.status, Status(message=refusal.reason))

    def _store(self, body: bytes, encoding: str, content_type: str) -> int:
        try:
            batch = (from_json if content_type == _JSON else from_protobuf)(_unpack(body, encoding.lower()))
        except ValueError as error:
            raise _Refusal(400, str(error)) from None
        try:
            if batch.records:
                self._keep(batch)
        except OSError as error:  # 503 asks the sender to try again
            cause = os.strerror(error.errno) if error.errno else error
            raise _Refusal(503, f"the spans could not be written: {cause}") from None
        return batch.rejected


def _admit(request: web.Request) -> None:
    # Node's own fetch sends Sec-Fetch-Mode, so that header does not tell a browser.
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        raise _Refusal(403, "requests from a browser are not taken; `turntrace report` makes a page of the recording")
    if not _LOOPBACK.fullmatch(request.headers.get("Host", "localhost")):  # DNS rebinding
        raise _Refusal(403, "the Host header must be localhost, 127.0.0.1 or [::1]")
    if request.path not in ("/v1/traces", "/v1/logs", "/v1/metrics"):
        raise _Refusal(404, "the paths are /v1/traces, /v1/logs and /v1/metrics")
    if request.method != "POST":
        raise _Refusal(405, "OTLP is sent with POST")
    if request.content_type not in (_JSON, _PROTOBUF):
        raise _Refusal(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _Refusal(413, _TOO_LARGE)


async def _read(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise _Refusal(413, _TOO_LARGE) from None
    except (ConnectionError, web.RequestPayloadError):
        raise _Refusal(400, "the body was cut short") from None


def _unpack(body: bytes, encoding: str) -> bytes:
    """Never unpacks more than the limit, however much there is."""
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            body = zlib.decompressobj().decompress(body, MAX_BODY_BYTES + 1)
        elif encoding not in ("", "identity"):
            raise _Refusal(415, "the Content-Encoding must be gzip, deflate or none")
    except (OSError, EOFError, zlib.error):
        raise _Refusal(400, f"the body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise _Refusal(413, _TOO_LARGE)
    return body


def _reply(request: web.Request, status: int, message: Message) -> web.Response:
    headers = {"Allow": "POST"} if status == 405 else None
    if request.content_type == _PROTOBUF:
        return web.Response(status=status, headers=headers, body=message.SerializeToString(), content_type=_PROTOBUF)
    text = json_format.MessageToJson(message, indent=None)
    return web.Response(status=status, headers=headers, body=text.encode(), content_type=_JSON)

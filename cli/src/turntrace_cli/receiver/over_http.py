"""OTLP over HTTP, in protobuf or JSON."""

import asyncio
import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from turntrace_cli.receiver.intake import MAX_BODY_BYTES, TOO_LARGE, Intake, Refusal

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_LOOPBACK = re.compile(r"(localhost\.?|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_SMALL_BODY_BYTES = 128 * 1024
_LARGE_BODIES_AT_ONCE = 2
_SILENCE_SECONDS = 10


@contextmanager
def serving(sockets: list[socket.socket], intake: Intake, warn: Callable[[str], None]) -> Iterator[None]:
    """Serve on a thread of its own. When the block ends, the requests that have arrived are answered first."""
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", _Handler(intake).answer)
    logger = logging.Logger("turntrace receiver")
    logger.addHandler(_Complaints(warn))
    runner = web.AppRunner(
        app, logger=logger, access_log=None, shutdown_timeout=2, auto_decompress=False, read_bufsize=2**15
    )
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="turntrace-receiver", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(_start(runner, sockets), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(runner: web.AppRunner, sockets: list[socket.socket]) -> None:
    await runner.setup()
    for each in sockets:
        await web.SockSite(runner, each, backlog=1024).start()


class _Complaints(logging.Handler):
    """The server library logs a traceback, with the bytes, for each request that it cannot parse."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._warn = warn

    def emit(self, record: logging.LogRecord) -> None:
        cause = type(record.exc_info[1]).__name__ if record.exc_info else record.getMessage()
        self._warn(f"a request failed ({cause}); this port takes plain OTLP/HTTP, not gRPC or TLS")


class _Handler:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    async def answer(self, request: web.Request) -> web.Response:
        try:
            _admit(request)
            async with AsyncExitStack() as until_stored:
                stored = self._intake.submit(
                    request.path.removeprefix("/v1/"),
                    await self._read(request, until_stored),
                    encoding=request.headers.get("Content-Encoding", "").lower(),
                    is_json=request.content_type == _JSON,
                )
                return _reply(request, 200, await asyncio.wrap_future(stored))
        except Refusal as refusal:
            self._intake.report(refusal)
            return _reply(request, refusal.status, Status(message=refusal.reason))

    async def _read(self, request: web.Request, until_stored: AsyncExitStack) -> bytes:
        """A large body waits for its turn unread, so its sender waits too, and memory stays bounded."""
        chunks: list[bytes] = []
        size, has_turn = 0, False
        try:
            while True:
                if not has_turn and (request.content_length or size) > _SMALL_BODY_BYTES:
                    await until_stored.enter_async_context(self._large_bodies)
                    has_turn = True
                async with asyncio.timeout(_SILENCE_SECONDS):  # a sender that stalls must not hold up the others
                    chunk = await request.content.readany()
                if not chunk:
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_BODY_BYTES:
                    raise Refusal(413, TOO_LARGE)
        except TimeoutError:
            raise Refusal(503, f"no more of the body came for {_SILENCE_SECONDS} s") from None
        except ConnectionError, web.RequestPayloadError:
            raise Refusal(400, "the body was cut short") from None


def _admit(request: web.Request) -> None:
    # Node's own fetch sends Sec-Fetch-Mode, so that header does not tell a browser.
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        raise Refusal(403, "requests from a browser are not taken; `turntrace report` makes a page of the recording")
    if not _LOOPBACK.fullmatch(request.headers.get("Host", "localhost")):  # DNS rebinding
        raise Refusal(403, "the Host header must be localhost, 127.0.0.1 or [::1]")
    if request.path not in ("/v1/traces", "/v1/logs", "/v1/metrics"):
        raise Refusal(404, "the paths are /v1/traces, /v1/logs and /v1/metrics")
    if request.method != "POST":
        raise Refusal(405, "OTLP is sent with POST")
    if request.content_type not in (_JSON, _PROTOBUF):
        raise Refusal(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refusal(413, TOO_LARGE)


def _reply(request: web.Request, status: int, message: Message) -> web.Response:
    headers = {"Allow": "POST"} if status == 405 else None
    if request.content_type == _PROTOBUF:
        return web.Response(status=status, headers=headers, body=message.SerializeToString(), content_type=_PROTOBUF)
    text = json_format.MessageToJson(message, indent=None)
    return web.Response(status=status, headers=headers, body=text.encode(), content_type=_JSON)

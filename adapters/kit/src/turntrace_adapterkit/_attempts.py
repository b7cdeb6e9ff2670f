"""The HTTP requests of one model call. Clients retry out of sight, so we watch their transports."""

import weakref
from typing import Any

import turntrace
from turntrace import Span

from .patching import AnyPatch, Function, OnImport, Overrides, Patch

_KEY = "adapterkit.attempts"


class Attempts:
    """What the transports have seen beneath one `llm_request`."""

    def __init__(self, span: Span) -> None:
        self._span = weakref.proxy(span)  # the span holds this object, and a cycle would be work for the collector
        self._failures: list[str] = []
        self._retrying = self._expects_body = False
        self.host: str | None = None
        """Where the call goes. Requests to other hosts fetch credentials. If it is not known, the first one decides."""
        self.url: Any = None
        """That of the latest attempt."""
        self.calls = 0
        """How many calls of a client, or of a layer above one, have begun in the span."""
        self.answers: list[Any] = []
        """The responses that succeeded and are not streams. A client's middleware may ask more than once."""
        self.latest: object = None

    @classmethod
    def watch(cls, span: Span, host: str | None, streamed: bool) -> Attempts:
        """Expect a client's requests. Those of earlier calls in the same span still count as attempts."""
        attempts: Attempts = span.state.get(_KEY) or span.state.setdefault(_KEY, cls(span))
        attempts.host, attempts.answers, attempts._expects_body = host, [], not streamed
        attempts.calls += 1
        return attempts

    def sending(self, method: str, url: Any, headers: Any) -> bool:
        """Take note of a request, and say whether it is an attempt at this call."""
        if method != "POST":
            return False
        if self.host is None and "json" in headers.get("content-type", ""):
            self.host = url.host
        if url.host != self.host:
            return False
        self.url = url
        if self.answers and not _has_body(self.answers[-1]):
            self.answers.pop()
            self.failed("ReadError")
        if self._retrying:
            self._retrying = False
            waited = (self._span.now() - self._span.start_time) / 1e9
            self._span.set(attempt=len(self._failures) + 1, retry_seconds=waited)
        return True

    def received(self, status: int, response: Any = None) -> None:
        if status >= 400:
            self.failed(str(status))
        elif status == 200 and response is not None and self._expects_body:
            self.answers.append(response)

    def failed(self, cause: str) -> None:
        self._retrying = True
        self._failures.append(cause)
        self._span.set(failed_attempts=self._failures)


def _has_body(response: Any) -> bool:
    try:
        return response.content is not None
    except RuntimeError as error:  # httpx's ResponseNotRead
        turntrace.reraise_interruption(error)
        return False


class _Attempt:
    """One request in a transport, as a context manager. Where transports wrap each other, the innermost counts."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts, attempts.latest = attempts, self
        self.status, self.response = 0, None

    def __enter__(self) -> _Attempt:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._attempts.latest is not self:
            return
        self._attempts.latest = None
        if kind is None:
            self._attempts.received(self.status, self.response)
        elif issubclass(kind, Exception):
            self._attempts.failed(kind.__name__)
        self.response = None


def _begin(request: Any) -> _Attempt | None:
    span = turntrace.current()
    attempts: Attempts | None = span.state.get(_KEY) if span and not span.outcome else None
    try:
        if attempts and attempts.sending(request.method, request.url, request.headers):
            return _Attempt(attempts)
    except Exception as error:
        turntrace.report_failure("counting a model call's attempts", error)
    return None


def _handle_request(original: Function) -> Function:
    def handle_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (attempt := _begin(request)) is None:
            return original(self, request, *args, **kwargs)
        with attempt:
            response = attempt.response = original(self, request, *args, **kwargs)
            attempt.status = _status(response, "status_code")
        return response

    return handle_request


def _handle_async_request(original: Function) -> Function:
    async def handle_async_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (attempt := _begin(request)) is None:
            return await original(self, request, *args, **kwargs)
        with attempt:
            response = attempt.response = await original(self, request, *args, **kwargs)
            attempt.status = _status(response, "status_code")
        return response

    return handle_async_request


def _await_response(original: Function) -> Function:
    async def start(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (attempt := _begin(self.request_info)) is None:
            return await original(self, *args, **kwargs)
        with attempt:
            result = await original(self, *args, **kwargs)
            attempt.status = _status(self, "status")
        return result

    return start


def _status(response: Any, name: str) -> int:
    status = getattr(response, name, 0)
    return status if isinstance(status, int) else 0  # an app's tests may answer with a mock


def _httpx_patches(httpx: Any) -> list[AnyPatch]:
    # Not `Client.send`: the openai client reads responses in another way once anything has wrapped that.
    return [
        Overrides(httpx.BaseTransport, {"handle_request": _handle_request}),
        Overrides(httpx.AsyncBaseTransport, {"handle_async_request": _handle_async_request}),
    ]


TRANSPORT_PATCHES: list[AnyPatch] = [
    OnImport("httpx", _httpx_patches),
    OnImport("httpx2", _httpx_patches),
    OnImport("aiohttp", lambda aiohttp: [Patch(aiohttp.ClientResponse, "start", _await_response)]),
]

"""Following a response whose body the app has yet to read, while the app keeps the client's own objects."""

import itertools
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import wrapt

from ._adapter import Adapter
from ._calls import ModelCall


class Reading:
    """How far the app has read. Only the response holds this, so it goes when the app drops the response."""

    def __init__(self, adapter: Adapter, call: ModelCall, response: Any) -> None:
        self._adapter, self._call, span = adapter, call, call.span
        self._response_type, self._headers = type(response), response.headers
        # A stream of the span's own tells the sweeper that it is busy, and ends it if it is dropped.
        self._pulse = span.stream(itertools.repeat(None)) if call.owned else itertools.repeat(None)
        self.chunks: list[bytes] | None = []  # kept only while no stream of the client's parses them for us
        self.waiting = self.drained = False

    def step(self, advance: Callable[[], Any]) -> Any:
        self.chunks, self.waiting = None, True
        try:
            event = advance()
        except BaseException as exception:
            self.stop(exception)
            raise
        return self._see(event)

    async def step_async(self, advance: Callable[[], Awaitable[Any]]) -> Any:
        self.chunks, self.waiting = None, True
        try:
            event = await advance()
        except BaseException as exception:
            self.stop(exception)
            raise
        return self._see(event)

    def arrived(self, chunk: bytes) -> bytes:
        if self.chunks is not None:
            self.chunks.append(chunk)
            if self._is_stream():
                self._note_arrival()
        return chunk

    def closed(self) -> None:
        # The client closes the response on its way out of a read, whose own result then says how it went.
        if not (self.waiting and (self.drained or sys.exception())):
            self.stop(None)

    def stop(self, exception: BaseException | None) -> None:
        call, exhausted = self._call, isinstance(exception, StopIteration | StopAsyncIteration)
        call.finished |= exhausted or (self.drained and self.chunks is not None)
        if self.chunks and not call.over:
            self._adapter.guarded(self._read_chunks)()
        self._adapter.guarded(call.end)(None if exhausted else exception)

    def _see(self, event: Any) -> Any:
        call, self.waiting = self._call, False
        try:
            self._note_arrival()
            if call.capturing:
                call.events.append(event)
            call.read_event(event)
        except Exception as error:
            self._adapter.failed(error, "read_event")
        return event

    def _note_arrival(self) -> None:
        next(self._pulse, None)
        if "time_to_first_chunk" not in (span := self._call.span).fields:
            span.set(time_to_first_chunk=(span.config.clock() - span.start_time) / 1e9)

    def _is_stream(self) -> bool:
        return "event-stream" in self._headers.get("content-type", "")

    def _read_chunks(self) -> None:
        """The app took the bytes itself. They may be compressed, cut short, or not JSON at all."""
        raw, self.chunks = b"".join(self.chunks or ()), []
        try:
            content = self._response_type(200, headers=self._headers, content=raw).content
            lines = content.split(b"\n")[:-1] if self._is_stream() else ()
            events = [json.loads(line[5:]) for line in lines if line.startswith((b"data: {", b"data:{"))]
            whole = None if self._is_stream() else json.loads(content)
        except Exception:
            return
        for event in events:
            self._see(event)
        if whole is not None:
            self._call.note_response(whole)


class Body(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    """Stands in for `response.stream`, the one place that every way of reading or closing a response goes through."""

    def __init__(self, stream: Any, reading: Reading) -> None:
        super().__init__(stream)
        self._self_reading = reading

    @property
    def turntrace_reading(self) -> Reading:
        """By name, so that it is found through another library's proxy too."""
        return self._self_reading

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self.__wrapped__:
                yield self._self_reading.arrived(chunk)
        except BaseException as exception:
            self._broke(exception)
            raise
        self._self_reading.drained = True

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self.__wrapped__)
        try:
            async for chunk in chunks:
                yield self._self_reading.arrived(chunk)
            self._self_reading.drained = True
        except BaseException as exception:
            self._broke(exception)
            raise
        finally:
            if hasattr(chunks, "aclose"):
                await chunks.aclose()

    def close(self) -> None:
        self._self_reading.closed()
        self.__wrapped__.close()

    async def aclose(self) -> None:
        self._self_reading.closed()
        await self.__wrapped__.aclose()

    def _broke(self, exception: BaseException) -> None:
        if not self._self_reading.waiting and not isinstance(exception, GeneratorExit):
            self._self_reading.stop(exception)


def follow_streams(stream: type, async_stream: type) -> None:
    """Have a client's two stream classes show their events to the `Reading` of their response, if it has one."""

    def follow(cls: type, method: str, through: Callable[[Reading, Any], Any]) -> None:
        def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
            body = getattr(getattr(instance, "response", None), "stream", None)
            reading = getattr(body, "turntrace_reading", None)
            return through(reading, wrapped) if type(reading) is Reading else wrapped()

        wrapt.wrap_function_wrapper(cls, method, wrapper)

    follow(stream, "__next__", Reading.step)
    follow(stream, "__iter__", _events)
    follow(async_stream, "__anext__", Reading.step_async)
    follow(async_stream, "__aiter__", _events_async)


def _events(reading: Reading, begin: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    advance = begin().__next__
    try:
        while True:
            yield reading.step(advance)
    except StopIteration:
        return


async def _events_async(reading: Reading, begin: Callable[[], Any]) -> AsyncIterator[Any]:
    events = begin()
    try:
        while True:
            yield await reading.step_async(events.__anext__)
    except StopAsyncIteration:
        return
    finally:
        await events.aclose()

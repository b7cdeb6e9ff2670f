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
        self._adapter, self._call = adapter, call
        self._response_type, self._headers = type(response), response.headers
        # A stream of the span's own tells the sweeper that it is busy, and ends it if it is dropped.
        self._pulse = call.span.stream(itertools.repeat(None)) if call.owned else itertools.repeat(None)
        self._arrived = self._closed = False
        self._chunks: list[bytes] = []
        self.waiting = False
        """One of the client's streams is waiting for its next event."""

    def step(self, advance: Callable[[], Any]) -> Any:
        self.waiting = True
        try:
            return self.see(advance())
        except BaseException as exception:
            self.stop(exception)
            raise

    async def step_async(self, advance: Callable[[], Awaitable[Any]]) -> Any:
        self.waiting = True
        try:
            return self.see(await advance())
        except BaseException as exception:
            self.stop(exception)
            raise

    def events(self, begin: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        try:
            self.waiting = True
            for event in begin():
                yield self.see(event)
                self.waiting = True
            self.stop(StopIteration())
        except BaseException as exception:
            self.stop(exception)
            raise

    async def events_async(self, begin: Callable[[], AsyncIterator[Any]]) -> AsyncIterator[Any]:
        events = begin()
        try:
            self.waiting = True
            async for event in events:
                yield self.see(event)
                self.waiting = True
            self.stop(StopIteration())
        except BaseException as exception:
            self.stop(exception)
            raise
        finally:
            await _close(events)

    def see(self, event: Any) -> Any:
        call, self.waiting = self._call, False
        try:
            next(self._pulse, None)
            if not self._arrived:
                self._note_first_arrival()
            if call.capturing:
                call.events.append(event)
            call.read_event(event)
        except Exception as error:
            self._adapter.failed(error, "read_event")
        return event

    def keep(self, chunk: bytes) -> bytes:
        """For bytes that the app takes itself, with no stream of the client's to parse them."""
        self._chunks.append(chunk)
        next(self._pulse, None)
        if not self._arrived:
            self._note_first_arrival()
        return chunk

    def close(self) -> None:
        if not self.waiting:
            self.stop(None)
        # A stream closes its response on the way out of a read, and the read's result says how it went. But an error
        # that comes only after the response was closed is the closer's doing.
        self._closed = sys.exception() is None

    def stop(self, exception: BaseException | None) -> None:
        call = self._call
        if call.over or isinstance(exception, GeneratorExit):  # after a `break`, the app may yet read on
            return
        if self._chunks:
            self._adapter.guarded(self._read_chunks)()
        exhausted = isinstance(exception, StopIteration | StopAsyncIteration)
        call.finished |= exhausted
        self._adapter.guarded(call.end)(None if exhausted or self._closed else exception)

    def _note_first_arrival(self) -> None:
        span, self._arrived = self._call.span, True
        if self._call.streamed and "time_to_first_chunk" not in span.fields:
            span.set(time_to_first_chunk=(span.config.clock() - span.start_time) / 1e9)

    def _read_chunks(self) -> None:
        raw, self._chunks, streamed = b"".join(self._chunks), [], self._call.streamed
        try:
            content = self._response_type(200, headers=self._headers, content=raw).content  # this decompresses
            lines = content.split(b"\n")[:-1] if streamed else ()
            events = [json.loads(line[5:]) for line in lines if line.startswith((b"data: {", b"data:{"))]
            whole = None if streamed else json.loads(content)
        except Exception:  # cut short, or not JSON at all
            return
        for event in events:
            self.see(event)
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
        chunks = iter(self.__wrapped__)
        return chunks if self._self_reading.waiting else _kept(self._self_reading, chunks)

    def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self.__wrapped__)
        return chunks if self._self_reading.waiting else _kept_async(self._self_reading, chunks)

    def close(self) -> None:
        self._self_reading.close()
        self.__wrapped__.close()

    async def aclose(self) -> None:
        self._self_reading.close()
        await self.__wrapped__.aclose()


def _kept(reading: Reading, chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from map(reading.keep, chunks)
        reading.stop(StopIteration())
    except BaseException as exception:
        reading.stop(exception)
        raise


async def _kept_async(reading: Reading, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    try:
        async for chunk in chunks:
            yield reading.keep(chunk)
        reading.stop(StopIteration())
    except BaseException as exception:
        reading.stop(exception)
        raise
    finally:
        await _close(chunks)


async def _close(items: Any) -> None:
    if hasattr(items, "aclose"):
        await items.aclose()


def follow_streams(stream: type, async_stream: type) -> None:
    """Have a client's two stream classes show their events to the `Reading` of their response, if it has one."""

    def follow(cls: type, method: str, through: Callable[[Reading, Any], Any]) -> None:
        def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
            body = getattr(getattr(instance, "response", None), "stream", None)
            reading = getattr(body, "turntrace_reading", None)
            return through(reading, wrapped) if type(reading) is Reading else wrapped()

        wrapt.wrap_function_wrapper(cls, method, wrapper)

    follow(stream, "__next__", Reading.step)
    follow(stream, "__iter__", Reading.events)
    follow(async_stream, "__anext__", Reading.step_async)
    follow(async_stream, "__aiter__", Reading.events_async)

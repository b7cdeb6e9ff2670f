"""Following a response whose body the app has yet to read, while the app keeps the client's own objects."""

import json
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import turntrace
import wrapt

from ._adapter import Adapter
from ._calls import ModelCall
from ._events import parse_events
from .patching import Function, Patch


def end_call(adapter: Adapter, call: ModelCall, exception: BaseException | None = None) -> None:
    try:
        call.end(exception)
    except Exception as error:
        adapter.failed(error, "end")


class Reading:
    """How far the app has read. Only the response holds this, so it goes when the app drops the response."""

    def __init__(self, adapter: Adapter, call: ModelCall, response: Any = None) -> None:
        self._adapter, self.call = adapter, call
        self._response_type, self._headers = type(response), getattr(response, "headers", None)
        call.attempts.answers = []  # or the call would keep the response, and with it this object, alive
        call.end_if_abandoned()
        self._closed = False
        self._chunks: list[bytes] = []
        self.last_chunks: deque[bytes] = deque(maxlen=16)
        """Enough for a stream's last line, even if it comes byte by byte."""
        self.waiting = False
        """One of the client's streams is waiting for its next event."""

    def __del__(self) -> None:
        if not self.call.over and not sys.is_finalizing():
            end_call(self._adapter, self.call)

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
        self.waiting = False
        try:
            if not self.call.over:
                self.call.note_event(event)
        except Exception as error:
            self._adapter.failed(error, "read_event")
        return event

    def keep(self, chunk: bytes) -> bytes:
        """For bytes that the app takes itself, with no stream of the client's to parse them."""
        if self.call.needs_body:
            self._chunks.append(chunk)
        if self.call.streamed:
            self.call.span.mark_item()
        return chunk

    def close(self) -> None:
        if not self.waiting:
            self.stop(None)
        # A stream closes its response on the way out of a read, and the read's result says how it went. But an error
        # that comes only after the response was closed is the closer's doing.
        self._closed = sys.exception() is None

    def stop(self, exception: BaseException | None) -> None:
        call = self.call
        if call.over or isinstance(exception, GeneratorExit):  # after a `break`, the app may yet read on
            return
        if self._chunks:
            self._adapter.guarded(self._read_chunks)()
        if not isinstance(exception, (StopIteration, StopAsyncIteration)):
            end_call(self._adapter, call, None if self._closed else exception)
        elif call.streamed:
            if call.last_line and not call.finished:
                call.has_last_line = call.last_line in b"".join(self.last_chunks)[-64:]
            try:
                call.end_of_stream()
            except Exception as error:
                self._adapter.failed(error, "end_of_stream")
        else:
            call.finished = True
            end_call(self._adapter, call)

    def _read_chunks(self) -> None:
        raw, self._chunks, streamed = b"".join(self._chunks), [], self.call.streamed
        try:
            content = self._response_type(200, headers=self._headers, content=raw).content  # this decompresses
            events = parse_events(content.split(b"\n")[:-1]) if streamed else ()
            whole = None if streamed else json.loads(content)
        except Exception as error:  # cut short, or not JSON at all
            turntrace.reraise_interruption(error)
            return
        self.call.has_content = True  # when its first token came is no longer known
        self.last_chunks.append(content)
        for event in events:
            self.see(event)
        if whole is not None:
            self.call.note_response(whole)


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
        reading, chunks = self._self_reading, iter(self.__wrapped__)
        if not reading.waiting:
            return _kept(reading, chunks)
        return _with_end_kept(reading.last_chunks, chunks) if reading.call.last_line else chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        reading, chunks = self._self_reading, aiter(self.__wrapped__)
        if not reading.waiting:
            return _kept_async(reading, chunks)
        return _with_end_kept_async(reading.last_chunks, chunks) if reading.call.last_line else chunks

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


def _with_end_kept(kept: deque[bytes], chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        kept.append(chunk)
        yield chunk


async def _with_end_kept_async(kept: deque[bytes], chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    try:
        async for chunk in chunks:
            kept.append(chunk)
            yield chunk
    finally:
        await _close(chunks)


async def _close(items: Any) -> None:
    if hasattr(items, "aclose"):
        await items.aclose()


def stream_patches(stream: type, async_stream: type) -> list[Patch]:
    """Have a client's two stream classes show their events to the `Reading` of their response, if it has one."""

    def follow(owner: type, method: str, through: Callable[[Reading, Any], Any]) -> Patch:
        def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
            body = getattr(getattr(instance, "response", None), "stream", None)
            reading = getattr(body, "turntrace_reading", None)
            return through(reading, wrapped) if type(reading) is Reading else wrapped()

        def wrap(original: Function) -> Function:
            return wrapt.FunctionWrapper(original, wrapper)

        return Patch(owner, method, wrap)

    return [
        follow(stream, "__next__", Reading.step),
        follow(stream, "__iter__", Reading.events),
        follow(async_stream, "__anext__", Reading.step_async),
        follow(async_stream, "__aiter__", Reading.events_async),
    ]

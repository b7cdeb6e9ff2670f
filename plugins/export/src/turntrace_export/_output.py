"""All that this process does with ended and open spans, and the timer that puts them on disk."""

import contextvars
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from turntrace import Config

from ._encode import Encoded, encode
from ._folder import RecordingFolder
from ._losses import Losses
from ._outgoing import Screen
from ._recorder import Recorder

if TYPE_CHECKING:
    from ._delivery import Delivery
    from ._endpoint import Endpoint

_TICK_SECONDS = 0.2
_DISK_PATIENCE_SECONDS = 1.0
_OVERLOAD = 2


def start_thread(name: str, work: Callable[[], None]) -> None:
    thread = threading.Thread(target=work, name=f"turntrace-{name}", daemon=True)
    with suppress(RuntimeError):  # the interpreter is exiting
        contextvars.Context().run(thread.start)  # so that it holds on to no span


class Output:
    is_running: bool
    _starter: threading.Lock

    def __init__(self, config: Config) -> None:
        self.recorder: Recorder | None = None
        self.delivery: Delivery | None = None
        self.folders: list[Path] = []
        self._place: tuple[Path, float, str] | None = None
        self._inherited: frozenset[int] = frozenset()
        self.follow(config)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def follow(self, config: Config) -> None:
        self.config, self.screen = config, Screen(config)
        self.is_closed = False

    def direct(self, folder: Path, *, record: bool, endpoint: "Endpoint | None") -> None:
        """Choose where spans go from now on."""
        place = folder, self.config.settings["record_max_gb"], self.config.settings["run_id"]
        recorder, delivery = self.recorder, self.delivery
        has_moved, self._place = place != self._place, place
        if has_moved or record != bool(recorder):
            self.recorder = self._new_recorder() if record else None
            if recorder:
                with self._at_the_disk():
                    recorder.write()
                    recorder.note(())
        if has_moved or endpoint is not (delivery and delivery.endpoint):
            self.delivery = self._new_delivery(endpoint) if endpoint else None
            if delivery:
                delivery.flush(_DISK_PATIENCE_SECONDS)
                delivery.give_up()
                delivery.stop()
            if self.delivery and self.is_running:
                start_thread("send", self.delivery.keep_sending)
        if folder not in self.folders:
            self.folders.append(folder)
        self.run()

    def run(self) -> None:
        if self._starter.acquire(blocking=False):
            self.is_running = True
            start_thread("write", self._keep_writing)
            if self.delivery:
                start_thread("send", self.delivery.keep_sending)

    def take(self, span: ReadableSpan, deliver: bool) -> None:
        recorder, delivery = self.recorder, self.delivery if deliver else None
        try:
            outgoing = self.screen.screen(span)
            if not outgoing.context.trace_flags & 1 or (self._inherited and span.context.span_id in self._inherited):
                return
            if recorder and (recorder.load < 1 or self._has_room(recorder)):
                recorder.add(outgoing)
            if delivery and (delivery.load < 1 or self._has_room(delivery)):
                delivery.add(outgoing)
            if self.is_closed:  # there may be no later chance
                self._write(everything=True)
        except Exception as error:
            self.losses.add(1, f"one could not be encoded ({type(error).__name__})")

    def flush(self, seconds: float) -> None:
        self._write(note=True)
        if self.delivery:
            self.delivery.flush(seconds)
        self.losses.report(now=True)

    def close(self, seconds: float) -> None:
        """Flush. From here until the next `configure()`, each span is written as it ends."""
        self.is_closed = True
        self._write(note=True)
        if self.delivery:
            self.delivery.flush(seconds)
            self.delivery.give_up()
        self.losses.report(now=True, closing=True)

    def _reset(self) -> None:
        self.losses = Losses(self.config.warn_once)
        self.foreign: weakref.WeakValueDictionary[int, Span] = weakref.WeakValueDictionary()
        self.is_running = self._is_woken = self._is_stalled = False
        self._starter, self._disk = threading.Lock(), threading.Lock()
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._note_at = 0.0

    def _after_fork(self) -> None:
        """What the parent had begun stays the parent's. Threads start with the child's first span."""
        self._inherited |= {span.context.span_id for span in self._open_foreign()}
        self._reset()
        self.recorder = self.recorder and self._new_recorder()
        self.delivery = self.delivery and self._new_delivery(self.delivery.endpoint)

    def _new_folder(self, *, unsent: bool) -> RecordingFolder:
        assert self._place
        path, max_gb, tag = self._place
        return RecordingFolder(path, max_gb, notify=self.config.warn_once, unsent=unsent, tag=tag)

    def _new_recorder(self) -> Recorder:
        return Recorder(self._new_folder(unsent=False), self.losses)

    def _new_delivery(self, endpoint: "Endpoint") -> "Delivery":
        from ._delivery import Delivery

        return Delivery(endpoint, self._new_folder(unsent=True), self.losses, self.config.warn_once)

    def _has_room(self, sink: "Recorder | Delivery") -> bool:
        """Busy threads can starve the writer of the GIL. They stand back for it, but not for a disk that hangs."""
        if not self._is_woken:
            self._is_woken = True
            self._wake.put(None)
        waits = 0
        while sink.load >= _OVERLOAD and not self._is_stalled:
            time.sleep(0.001)
            waits += 1
            self._is_stalled = waits > 2000 * _DISK_PATIENCE_SECONDS
        if sink.load < _OVERLOAD or not self._is_stalled:
            return True
        self.losses.add(1, "the disk does not answer")
        return False

    def _keep_writing(self) -> None:
        tick_at = time.monotonic() + _TICK_SECONDS
        while True:
            with suppress(Empty):
                self._wake.get(timeout=max(0, tick_at - time.monotonic()))
            self._is_woken = self._is_stalled = False
            now = time.monotonic()
            if is_tick := now >= tick_at:
                tick_at = now + _TICK_SECONDS
            try:
                is_wanted = not self.is_closed or bool(self.config.open_spans())
                self._write(is_tick=is_tick, note=is_tick and now >= self._note_at and is_wanted)
                self.losses.report()
            except Exception as error:
                self.config.warn_once("write", f"turntrace: the recorder raised {type(error).__name__}")

    @contextmanager
    def _at_the_disk(self) -> Iterator[bool]:
        is_ours = self._disk.acquire(timeout=_DISK_PATIENCE_SECONDS * 2)
        try:
            yield is_ours
        finally:
            if is_ours:
                self._disk.release()

    def _write(self, *, is_tick: bool = False, note: bool = False, everything: bool = False) -> None:
        with self._at_the_disk() as is_ours:
            if is_ours and (recorder := self.recorder):
                # Open spans are gathered first and noted last, so that one which ends meanwhile is never in neither.
                still_open = self._gather_open() if note else None
                recorder.write()
                if still_open is not None:
                    recorder.note(still_open)
            if is_ours and (delivery := self.delivery):
                delivery.write(is_tick=is_tick, everything=everything)

    def _gather_open(self) -> list[Encoded]:
        began = time.thread_time()
        spans: list[tuple[Any, Any]] = [(span.otel, span.attributes) for span in self.config.open_spans()]
        spans += [(span, None) for span in self._open_foreign()]
        gathered = []
        for span, pending in spans:
            if isinstance(span, ReadableSpan):
                with suppress(Exception):  # it is changing under us, and is noted next time
                    outgoing = self.screen.screen(span, pending)
                    outgoing.end_time = None
                    gathered.append(encode(outgoing))
        # With thousands open, notes come less often, and take a twentieth of the time at most.
        self._note_at = time.monotonic() + min(20 * (time.thread_time() - began), 5)
        return gathered

    def _open_foreign(self) -> list[Span]:
        return [span for held in self.foreign.valuerefs() if (span := held()) and span.end_time is None]


class Tap(SpanProcessor):
    """Hands one provider's spans to the output. Those of a host's provider are only recorded."""

    def __init__(self, output: Output, *, deliver: bool) -> None:
        self.is_on = True
        self._output, self._deliver = output, deliver

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        output = self._output
        if not output.is_running:
            output.run()
        scope = span.instrumentation_scope
        if scope and scope.name != "turntrace" and self.is_on:  # the core knows which of ours are open
            output.foreign[id(span)] = span

    def on_end(self, span: ReadableSpan) -> None:
        if self.is_on:
            self._output.take(span, self._deliver)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        if not self._output.is_closed:
            self._output.flush(min(timeout_millis / 1000, 10))
        return True

    def shutdown(self) -> None:
        self.force_flush(2000)

"""All that this process does with ended and open spans, and the timer that puts them on disk."""

import contextvars
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from opentelemetry.sdk.trace import ReadableSpan, Span
from turntrace import Config

from ._encode import Encoded, encode
from ._folder import RecordingFolder
from ._losses import Losses
from ._outgoing import Screen
from ._recorder import NOTE_PART, Recorder, let_go
from .files import Kind

if TYPE_CHECKING:
    from ._delivery import Delivery
    from ._endpoint import Endpoint

_TICK_SECONDS = 0.2
_DISK_PATIENCE_SECONDS = 2
_HANDFUL = 48  # any more, and the spans that wait set off the garbage collector
_SAMPLED = 1


def start_thread(name: str, work: Callable[[], None]) -> None:
    thread = threading.Thread(target=work, name=f"turntrace-{name}", daemon=True)
    with suppress(RuntimeError):  # the interpreter is exiting
        contextvars.Context().run(thread.start)  # so that it holds on to no span


@contextmanager
def _holding(lock: Any) -> Iterator[bool]:
    """A lock's holder may be stuck on a disk, or stopped by a signal, so nobody waits for it without end."""
    is_ours = lock.acquire(timeout=_DISK_PATIENCE_SECONDS)
    try:
        yield is_ours
    finally:
        if is_ours:
            lock.release()


class Output:
    is_running: bool
    _is_woken: bool
    _has_news: bool
    _is_stalled: bool
    _starter: threading.Lock

    def __init__(self, config: Config) -> None:
        self.recorder: Recorder | None = None
        self.delivery: Delivery | None = None
        self.folders: list[Path] = []
        self._place: tuple[Path, float, str] | None = None
        self._inherited: frozenset[int] = frozenset()
        self.config = config
        self._reset()
        self.follow(config)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def follow(self, config: Config) -> None:
        self._pass_on()  # under the settings that they ended under
        self.config, self.screen = config, Screen(config)
        self.is_closed, self._has_news = False, True

    def direct(self, folder: Path, *, record: bool, endpoint: "Endpoint | None") -> None:
        """Choose where spans go from now on."""
        place = folder, self.config.settings["record_max_gb"], self.config.settings["run_id"] or ""
        recorder, delivery = self.recorder, self.delivery
        has_moved, self._place = place != self._place, place
        if has_moved or record != bool(recorder):
            self.recorder = self._new_recorder() if record else None
            if recorder:
                with _holding(self._disk):
                    recorder.write()
                    recorder.note(())
        if has_moved or endpoint is not (delivery and delivery.endpoint):
            self.delivery = self._new_delivery(endpoint) if endpoint else None
            if delivery:
                delivery.flush(1)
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
        self._ended.append((span, deliver))
        if self.is_closed:  # there may be no later chance
            self._has_news = True
            self._write(everything=True)
        elif len(self._ended) >= _HANDFUL:
            self._pass_on()
            for sink in self.recorder, self.delivery:
                if sink and sink.load >= 1:
                    self._make_way(sink)

    def flush(self, seconds: float) -> None:
        self._write(note=True)
        if self.delivery:
            self.delivery.flush(seconds)
        self.losses.report(now=True)

    def close(self, seconds: float) -> None:
        """Flush. From here until the next `configure()`, each span is written as it ends."""
        self.is_closed = True
        self._write(note=True)
        if self.delivery and self._has_news:  # the exit after a `shutdown()` does not wait all over again
            self._has_news = False
            self.delivery.flush(seconds)
            self.delivery.give_up()
        self.losses.report(now=True, closing=True)

    def _reset(self) -> None:
        self.losses = Losses(self.config.warn_once)
        self.foreign: weakref.WeakValueDictionary[int, Span] = weakref.WeakValueDictionary()
        self.is_running = self._is_woken = self._is_stalled = False
        self._starter, self._disk, self._passing = threading.Lock(), threading.Lock(), threading.RLock()
        self._ended: deque[tuple[ReadableSpan, bool]] = deque()
        self._writer = 0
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
        return RecordingFolder(
            path, max_gb, notify=self.config.warn_once, kind=Kind.UNSENT if unsent else Kind.SPANS, run_id=tag
        )

    def _new_recorder(self) -> Recorder:
        return Recorder(
            self._new_folder(unsent=False),
            self.losses,
            RecordingFolder(self._place[0], kind=Kind.OPEN, run_id=self._place[2]),
        )

    def _new_delivery(self, endpoint: "Endpoint") -> "Delivery":
        from ._delivery import Delivery

        return Delivery(endpoint, self._new_folder(unsent=True), self.losses, self.config.warn_once)

    def _pass_on(self) -> None:
        """Screen and encode what has ended. A handful at a time takes a third less than one by one."""
        with _holding(self._passing) as is_ours:
            for _ in range(len(self._ended) if is_ours else 0):
                try:
                    span, deliver = self._ended.popleft()
                except IndexError:  # a finaliser that ended a span has come through here meanwhile
                    break
                try:
                    self._hand_over(span, deliver)
                except Exception as error:
                    self.losses.add(1, f"one could not be encoded ({type(error).__name__})")

    def _hand_over(self, span: ReadableSpan, deliver: bool) -> None:
        outgoing = self.screen.screen(span)
        context = outgoing.context
        if not context.trace_flags & _SAMPLED or (self._inherited and context.span_id in self._inherited):
            return
        for sink in (self.recorder, self.delivery) if deliver else (self.recorder,):
            if sink is None:
                continue
            if self._is_stalled and sink.load >= sink.overload:
                self.losses.add(1, "the disk does not answer")
            else:
                sink.add(outgoing)

    def _make_way(self, sink: "Recorder | Delivery") -> None:
        """Busy threads can starve the writer of the GIL. They stand back for it, but not for a disk that hangs."""
        if not self._is_woken:
            self._is_woken = True
            self._wake.put(None)
        let_go()
        waits = 0
        while sink.load >= sink.overload and not self._is_stalled and threading.get_ident() != self._writer:
            time.sleep(0.001)
            waits += 1
            self._is_stalled = waits > 1000 * _DISK_PATIENCE_SECONDS

    def _keep_writing(self) -> None:
        self._writer = threading.get_ident()
        tick_at = time.monotonic() + _TICK_SECONDS
        while True:
            with suppress(Empty):
                self._wake.get(timeout=max(0, tick_at - time.monotonic()))
            self._is_woken = self._is_stalled = False
            now = time.monotonic()
            if is_tick := now >= tick_at:
                tick_at = now + _TICK_SECONDS
            try:
                self._write(is_tick=is_tick, note=is_tick and self._is_note_due(now))
                self.losses.report()
            except Exception as error:
                self.config.warn_once("write", f"turntrace: the recorder raised {type(error).__name__}")

    def _is_note_due(self, now: float) -> bool:
        ours = len(self.config.open_spans())
        return (ours > 0 or not self.is_closed) and (now >= self._note_at or ours + len(self.foreign) < NOTE_PART)

    def _write(self, *, is_tick: bool = False, note: bool = False, everything: bool = False) -> None:
        with _holding(self._disk) as is_ours:
            if not is_ours:
                return
            recorder, delivery = self.recorder, self.delivery
            # Open spans are gathered first and noted last, so that one which ends meanwhile is never in neither.
            still_open = self._gather_open() if recorder and note else None
            self._pass_on()
            if recorder:
                recorder.write()
                if still_open is not None:
                    recorder.note(still_open)
            if delivery:
                delivery.write(is_tick=is_tick, everything=everything)

    def _gather_open(self) -> list[Encoded]:
        began = time.thread_time()
        ours = ((span.otel, span.attributes) for span in self.config.open_spans())
        spans: Iterator[tuple[Any, Any]] = chain(ours, ((span, None) for span in self._open_foreign()))
        gathered = []
        for number, (span, pending) in enumerate(spans, 1):
            if number % NOTE_PART == 0:
                let_go()
            if isinstance(span, ReadableSpan):
                with suppress(Exception):  # it is changing under us, and is noted next time
                    outgoing = self.screen.screen(span, pending)
                    outgoing.end_time = None
                    gathered.append(encode(outgoing))
        # With thousands open, notes come less often, and take a twentieth of the time at most.
        self._note_at = max(self._note_at, time.monotonic() + min(20 * (time.thread_time() - began), 5))
        return gathered

    def _open_foreign(self) -> list[Span]:
        return [span for held in self.foreign.valuerefs() if (span := held()) and span.end_time is None]

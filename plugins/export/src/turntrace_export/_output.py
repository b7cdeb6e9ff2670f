"""All that this process does with ended and open spans, and the timer that puts them on disk."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan
from turntrace import Config, Wakeup, report_failure, reraise_interruption, start_native_thread, warn_once

from . import _cap, _sigterm, _writers
from ._backlog import Backlog
from ._delivery import Delivery
from ._endpoint import Endpoint
from ._folder import RecordingFolder
from ._losses import Losses
from ._open_spans import OpenSpans
from ._outgoing import Screen
from ._recorder import Recorder
from ._threads import DISK_PATIENCE_SECONDS, Lock, RLock, holding, sleep, thread_id, yield_gil
from .files import Kind
from .otlp import Record

_TICK_SECONDS = 0.2
_HANDFUL = 48  # any more, and the spans that wait set off the garbage collector
_MAX_LEFT_TO_THE_WRITER = 4096
_SAMPLED = 1


class _Place(NamedTuple):
    folder: Path
    max_gb: float
    run_id: str

    def new_folder(self, kind: Kind) -> RecordingFolder:
        return RecordingFolder(self.folder, self.max_gb, notify=warn_once, kind=kind, run_id=self.run_id)


class Output:
    """Ended spans are gated a handful at a time, by the thread that ends them, and handed to the two sinks."""

    def __init__(self, config: Config) -> None:
        self.recorder: Recorder | None = None
        self.delivery: Delivery | None = None
        self.folders: list[Path] = []
        self.config, self.screen = config, Screen(config)
        self.is_closed, self._has_news = False, True
        self._place: _Place | None = None
        self._open_at_fork: set[str] = set()
        self._reset()
        _writers.watch(lambda keys: self.config.gate.distrust(keys))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _reset(self) -> None:
        self.losses = Losses()
        self.open_spans = OpenSpans()
        self.is_running = False
        self._is_stalled = self._is_passing_on = False
        self._starter, self._disk, self._passing = Lock(), Lock(), RLock()
        self._ended: list[ReadableSpan] = []
        self._ended_on_host: list[ReadableSpan] = []
        self._writer = 0
        self._wake = Wakeup()

    def follow(self, config: Config) -> None:
        self._pass_on()  # under the settings that they ended under
        self.config, self.screen = config, Screen(config)
        self.is_closed, self._has_news = False, True

    def direct(self, folder: Path, *, record: bool, endpoint: Endpoint | None) -> None:
        """Choose where spans go from now on."""
        place = _Place(folder, self.config.settings["record_max_gb"], self.config.settings["run_id"] or "")
        recorder, delivery = self.recorder, self.delivery
        has_moved, self._place = place != self._place, place
        if has_moved or record != bool(recorder):
            self.recorder = Recorder(place.new_folder(Kind.SPANS), self.losses) if record else None
        if has_moved or endpoint is not (delivery and delivery.endpoint):
            self.delivery = Delivery(endpoint, Backlog(place.new_folder), self.losses) if endpoint else None
            if delivery:
                delivery.flush(1)
                delivery.give_up()
                delivery.stop()
            if self.delivery and self.is_running:
                self.delivery.start()
        if self.recorder is not recorder or self.delivery is not delivery:
            with holding(self._disk):
                if recorder:
                    recorder.write()
                self._place_side_file(place)
        if folder not in self.folders:
            self.folders.append(folder)

    def run(self) -> None:
        """Start the threads. A process that makes no span has none."""
        if self._starter.acquire(blocking=False):
            self.is_running = True
            _sigterm.arm()
            start_native_thread(self._keep_writing)
            if self.delivery:
                self.delivery.start()

    def take(self, span: ReadableSpan) -> None:
        """A span of our own provider."""
        self._ended.append(span)
        if len(self._ended) >= _HANDFUL or self.is_closed:
            self._catch_up()

    def take_from_host(self, span: ReadableSpan) -> None:
        """A span of the application's provider, which is only recorded.

        The SDK swallows whatever is raised in here, the agent's own time-outs too, so the work is left to the writer.
        """
        self._ended_on_host.append(span)
        if len(self._ended_on_host) >= _MAX_LEFT_TO_THE_WRITER or self.is_closed:
            self._catch_up()
        elif len(self._ended_on_host) == _HANDFUL:
            self._wake.set()

    def flush(self, seconds: float) -> None:
        self._write(note=True)
        if self.delivery:
            self.delivery.flush(seconds)
        self.losses.report(now=True)

    def close(self, seconds: float) -> None:
        """Flush. From here until the next `configure()`, each span is written as it ends."""
        deadline = time.monotonic() + seconds
        self.is_closed = True
        self._write(note=True)
        if self.delivery and self._has_news:  # the exit after a `shutdown()` does not wait all over again
            self._has_news = False
            self.delivery.flush(seconds)
            self.delivery.give_up()
        self.losses.report(now=True, closing=True)
        _cap.wait_for_trimming(deadline)

    def _after_fork(self) -> None:
        """What the parent had begun stays the parent's. Threads start with the child's first span."""
        self._open_at_fork |= {f"{span.context.span_id:016x}" for span in self.open_spans.open_foreign()}
        self._reset()
        if place := self._place:
            if self.recorder:
                self.recorder = Recorder(place.new_folder(Kind.SPANS), self.losses)
            if self.delivery:
                self.delivery = Delivery(self.delivery.endpoint, Backlog(place.new_folder), self.losses)
            self._place_side_file(place)

    def _place_side_file(self, place: _Place) -> None:
        kind = Kind.OPEN_UNSENT if self.delivery else Kind.OPEN
        self.open_spans.move_to(place.new_folder(kind) if self.recorder or self.delivery else None)

    def _catch_up(self) -> None:
        if self.is_closed:  # there may be no later chance
            self._has_news = True
            self._write(everything=True)
            return
        self._pass_on()
        for sink in self.recorder, self.delivery:
            if sink and sink.load >= 1:
                self._make_way(sink)

    def _pass_on(self) -> None:
        with self._passing:
            if self._is_passing_on:  # a finalizer has ended a span in the middle of this
                return
            try:
                self._is_passing_on = True
                self._hand_over(self._ended, self.recorder, self.delivery)
                self._hand_over(self._ended_on_host, self.recorder)
            finally:
                self._is_passing_on = False

    def _hand_over(self, ended: list[ReadableSpan], *sinks: Recorder | Delivery | None) -> None:
        # Spans leave the list last, so that an exception from one of the agent's signal handlers loses none.
        for _ in range(0, len(ended), 2 * _HANDFUL):
            self.run()  # a forked child may end a span without having started one
            spans = ended[: 2 * _HANDFUL]
            records = self._screened(spans)
            for sink in filter(None, sinks):
                if self._is_stalled and sink.load >= sink.max_load:
                    self.losses.add(len(records), "the disk does not answer")
                else:
                    sink.add(records)
            del ended[: len(spans)]

    def _screened(self, spans: list[ReadableSpan]) -> list[Record]:
        records = []
        for span in spans:
            try:
                record = self.screen.span(span)
            except Exception as error:
                reraise_interruption(error)
                self.losses.add(1, f"one could not be encoded ({type(error).__name__})")
                continue
            if (record.flags or 0) & _SAMPLED and record.span_id not in self._open_at_fork:
                records.append(record)
        return records

    def _make_way(self, sink: Recorder | Delivery) -> None:
        """Busy threads can starve the writer of the GIL. They stand back for it, but not for a disk that hangs."""
        self._wake.set()
        yield_gil()
        waits = 0
        while sink.load >= sink.max_load and not self._is_stalled and thread_id() != self._writer:
            sleep(0.001)
            waits += 1
            self._is_stalled = waits > 1000 * DISK_PATIENCE_SECONDS

    def _keep_writing(self) -> None:
        self._writer = thread_id()
        tick_at = time.monotonic() + _TICK_SECONDS
        while True:
            self._wake.wait(tick_at - time.monotonic())
            self._is_stalled = False
            now = time.monotonic()
            if is_tick := now >= tick_at:
                tick_at = now + _TICK_SECONDS
            try:
                self._write(is_tick=is_tick, note=is_tick and self._is_note_due())
                self.losses.report()
            except Exception as error:
                report_failure("the recorder", error)

    def _is_note_due(self) -> bool:
        is_over = self.is_closed and not self.config.open_spans()
        return not is_over and self.open_spans.is_due(self.config)

    def _write(self, *, is_tick: bool = False, note: bool = False, everything: bool = False) -> None:
        with holding(self._disk) as is_ours:
            if not is_ours:
                return
            recorder, delivery = self.recorder, self.delivery
            # Open spans are gathered first and noted last, so that one which ends meanwhile is never in neither.
            still_open = self.open_spans.gather(self.config, self.screen) if note else None
            self._pass_on()
            if recorder:
                recorder.write()
            if delivery:
                delivery.write(is_tick=is_tick, everything=everything)
            if still_open is not None:
                self.open_spans.note(still_open)

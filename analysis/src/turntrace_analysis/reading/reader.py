"""Opens what the user named, and hands out its traces."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from turntrace_export.files import default_folder
from turntrace_export.otlp import Record

from turntrace_analysis.errors import InputError, NoTurn, log_warning, printable
from turntrace_analysis.measures.measured_turn import measure_together
from turntrace_analysis.measures.prices import configured_prices
from turntrace_analysis.reading import workers
from turntrace_analysis.reading.files import Block, File, files_in
from turntrace_analysis.reading.gathering import Share, Survey, Tally, plan, sightings, survey
from turntrace_analysis.reading.refusal import why_not_a_trace
from turntrace_analysis.reading.side_files import open_spans
from turntrace_analysis.tree.groups import resolve
from turntrace_analysis.tree.registry import installed
from turntrace_analysis.tree.twin_traces import twin_traces
from turntrace_analysis.turn import Trace

MAX_WARNINGS = 10
_FIRST_PASS = 0.1  # its share of the time
_SHARES_EACH = 4


class Reader:
    """The spans in some files, folders or standard input (`-`), as they stood when the reader was made.

    With no path it reads the recording folder. A named file that is not a trace raises `InputError`. Damaged lines,
    and other files in a folder, are skipped, and `on_warning` hears of each; by default it is logged.
    `on_progress` hears what part of each pass is done, from 0 to 1, and how many bytes the pass covers.
    """

    def __init__(
        self,
        paths: Sequence[str | os.PathLike[str]] = (),
        *,
        on_warning: Callable[[str], None] = log_warning,
        on_progress: Callable[[float, int], None] = lambda done, size: None,
    ) -> None:
        self.named = [os.fspath(path) for path in paths]
        self.paths = list(dict.fromkeys(self.named)) or [path for path in [default_folder()] if os.path.exists(path)]
        self.warned: set[str] = set()
        self._on_warning, self._on_progress = on_warning, on_progress
        self.files: list[File] = []
        self.spans_read = 0
        self.first_damage = ""
        self._open: list[Record] = []
        self._surveys: dict[Block, Survey] = {}
        self._aliased: Sequence[Block] = ()
        self._aliases: dict[str, str] = {}
        configured_prices.cache_clear()
        # Side files first: a span that ends meanwhile is then in a recording, whose size is taken afterwards.
        for path, is_named in self._find():
            if path.endswith(".open"):
                with self._skipping(is_named):
                    self._add_note(path)
        for path, is_named in self._find():
            if not path.endswith(".open"):
                with self._skipping(is_named):
                    self._add_file(path)

    def traces(self, blocks: Sequence[Block] | None = None, only: Collection[str] | None = None) -> Iterator[Trace]:
        """Every trace once, whole, in no particular order: of `blocks` if given, and with an id in `only` if given."""
        for batch in self._batches(blocks, only):
            yield from batch

    def _batches(self, blocks: Sequence[Block] | None, only: Collection[str] | None = None) -> Iterator[list[Trace]]:
        blocks = self._blocks() if blocks is None else blocks
        # Chosen traces are read while the caller prints, and progress would get in its way.
        size = sum(block.size for block in blocks) if only is None else 0
        [share] = plan(blocks, *self._first_pass(blocks, size, map), self._open, only=only)
        yield from share.batches(self._reporting(share.blocks, size, _FIRST_PASS, 1))
        self._take_note(share.tally)

    def summarise[T](
        self, summary: Callable[[Iterator[Trace]], T], blocks: Sequence[Block] | None = None, measure: bool = False
    ) -> list[T]:
        """Gives every trace to `summary`, in parts if the input is large, so that several processors can share it.

        `summary` and what it returns must be picklable, and it must not keep a trace once it has taken the next.
        Set `measure` if it will ask for the time or the usage of every turn.
        """
        blocks = self._blocks() if blocks is None else blocks
        size = sum(block.size for block in blocks)
        count = workers.worth_starting(size)
        if count < 2 or any(file.is_copy for file in self.files):
            return [summary(_one_by_one(self._batches(blocks), measure))]
        summaries, tally = [], Tally()
        installed()  # once here, and not again in each process that is forked
        with workers.pool(count) as pool:
            first_pass = self._first_pass(blocks, size, partial(pool.map, chunksize=16))
            shares = plan(blocks, *first_pass, self._open, parts=count * _SHARES_EACH)
            steps = self._reporting(shares, size, _FIRST_PASS, 1)
            for _, (result, its_tally) in zip(
                steps, pool.map(partial(_summarise, summary, measure), shares), strict=True
            ):
                summaries.append(result)
                tally.add(its_tally)
        self._take_note(tally)
        return summaries

    def survey(self, block: Block) -> Survey:
        """What a block holds. It is kept, as a command may choose some turns and then read those again."""
        if block not in self._surveys:
            self._surveys[block] = survey(block)
        return self._surveys[block]

    def _first_pass(
        self, blocks: Sequence[Block], size: int, map: Callable[..., Iterator[Any]]
    ) -> tuple[list[Survey], dict[str, str]]:
        """What each block holds, and which traces belong together."""
        new = [block for block in blocks if block not in self._surveys]
        self._surveys.update(zip(self._reporting(new, size, 0, _FIRST_PASS), map(survey, new), strict=True))
        surveys = [self._surveys[block] for block in blocks]
        if self._aliased != blocks:
            joints = [joint for each in surveys for joint in each.joints]
            if len({scope for each in surveys for scope in each.calling_scopes}) > 1:
                joints += twin_traces(itertools.chain.from_iterable(map(sightings, blocks)))
            self._aliased, self._aliases = blocks, resolve(joints)
        return surveys, self._aliases

    def _reporting[T](self, items: Sequence[T], size: int, since: float, until: float) -> Iterator[T]:
        for number, item in enumerate(items, 1):
            yield item
            self._on_progress(until - (until - since) * (1 - number / len(items)), size)

    def _blocks(self) -> list[Block]:
        return [block for file in self.files for block in file.blocks()]

    def nothing_found(self) -> InputError:
        """The error for input without a turn, which says what was there instead."""
        where = ", ".join("standard input" if path == "-" else path for path in self.named[:3]) or default_folder()
        if self.spans_read:
            return NoTurn(
                f"{where}: {self.spans_read} span{'s' * (self.spans_read != 1)}, but no turn: "
                "none of them is an agent, a model call or a tool."
            )
        if self.first_damage:
            return InputError(f"{self.first_damage}, and no span could be read.")
        if any(not file.is_recording and file.size for file in self.files):
            return InputError(f"{where}: no spans, only logs, metrics or empty batches. Is the trace exporter on?")
        if self.named and not any(map(os.path.isdir, self.named)):
            return InputError(f"{where}: empty, so there are no spans.")
        return InputError(
            f"Nothing is recorded in {where}. To record:\n"
            "  turntrace run your_agent.py    runs a Python program with tracing on\n"
            "  turntrace.configure()          does the same from inside the program\n"
            "  turntrace listen               receives OTLP from any other agent\n"
            "A program with its own tracer provider or an OTLP endpoint records only if TURNTRACE_RECORD_DIR is set.\n"
            "If the program sets record_dir, give that folder as the PATH."
        )

    def _find(self) -> Iterator[tuple[str, bool]]:
        for path in self.paths:
            if path != "-" and os.path.isdir(path):
                yield from ((found, False) for found in files_in(path))
            else:
                yield path, True

    @contextlib.contextmanager
    def _skipping(self, is_named: bool) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if is_named:
                raise
            self._warn(f"skipped {error}")

    def _add_note(self, path: str) -> None:
        try:
            self._open += open_spans(path)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path}: not a readable side file ({error})") from None

    def _add_file(self, path: str) -> None:
        file = File(path)
        # Opening every recording of a large folder would cost more than showing its last turn.
        if not file.is_recording or path in self.named:
            file.prepare()
            if cause := why_not_a_trace(file):
                raise InputError(f"{file.name} is not a trace: {cause}")
        self.files.append(file)

    def _take_note(self, tally: Tally) -> None:
        self.spans_read = max(self.spans_read, tally.spans)
        for block, line, cause in tally.damage:
            if len(self.warned) <= MAX_WARNINGS:
                where = f"{block.file.name}, line {block.file.lines_before(block.start) + line + 1}: {cause}"
                self.first_damage = self.first_damage or where
                self._warn(f"skipped {where}")

    def _warn(self, message: str) -> None:
        if message not in self.warned and len(self.warned) <= MAX_WARNINGS:
            self.warned.add(message)
            text = message if len(self.warned) <= MAX_WARNINGS else "more was skipped, and is not listed"
            self._on_warning(printable(text))


def records_in(path: str, on_damage: Callable[[str], None]) -> Iterator[list[Record]]:
    """The spans of one file in any format, a batch at a time. `on_damage` hears of each part that is skipped."""
    file = File(path)
    file.prepare()
    if cause := why_not_a_trace(file):
        raise InputError(f"{file.name} is not a trace: {cause}")
    for block in file.blocks():
        tally = Tally()
        spans = tally.decode(block).spans
        for _, line, cause in tally.damage:
            on_damage(f"line {file.lines_before(block.start) + line + 1}: {cause}")
        if spans:
            yield spans


def _summarise[T](summary: Callable[[Iterator[Trace]], T], measure: bool, share: Share) -> tuple[T, Tally]:
    return summary(_one_by_one(share.batches(share.blocks), measure)), share.tally


def _one_by_one(batches: Iterator[list[Trace]], measure: bool) -> Iterator[Trace]:
    for batch in batches:
        if measure:
            measure_together([turn for trace in batch for turn in trace.turns])
        yield from batch
        # Without its cycles a tree is freed at once, and the garbage collector has next to nothing to do.
        for trace in batch:
            for span in trace.spans:
                span.parent = None
        batch.clear()  # now, so that the next batch reuses memory that is still in the processor's cache

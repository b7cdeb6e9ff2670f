"""Gathers each trace's spans from wherever they stand, holding only the traces that are not yet whole."""

import contextlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import click
import msgspec

from turntrace_cli.reading.documents import CUT_SHORT, decode, skim
from turntrace_cli.reading.files import Block, File, InputError, NoTurn, default_folder, files_in
from turntrace_cli.reading.notes import open_spans
from turntrace_cli.reading.refusal import why_not_a_trace
from turntrace_cli.records import Record, hex_id
from turntrace_cli.tree import Trace, build_trace

PROGRESS_FROM_BYTES = 32 * 1024**2
MAX_WARNINGS = 10


class Reader:
    """The spans in some files, folders or standard input (`-`), as they stood when the reader was made.

    With no path it reads the recording folder. A named file that is not a trace raises `InputError`. Damaged lines,
    and other files in a folder, are skipped with a warning on standard error; `warned` holds those already given.
    """

    def __init__(self, paths: Sequence[str | os.PathLike[str]] = (), warned: set[str] | None = None) -> None:
        self.named = [os.fspath(path) for path in paths]
        self.paths = list(dict.fromkeys(self.named)) or [path for path in [default_folder()] if os.path.exists(path)]
        self.warned = set() if warned is None else warned
        self.files: list[File] = []
        self.spans_read = 0
        self.first_damage = ""
        self._open: list[Record] = []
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
        if blocks is None:
            blocks = [block for file in self.files for block in file.blocks()]
        with _progress(sum(block.size for block in blocks)) as advance:
            # A quick first pass finds the block after which each trace is whole.
            last_block: dict[str, int] = {}
            wanted: list[Block] = []
            for block in blocks:
                ids = {hex_id(spelling, 32) for spelling in {stub.trace_id for stub in skim(block.read())}}
                if only is None or not ids.isdisjoint(only):
                    last_block.update(dict.fromkeys(ids if only is None else ids.intersection(only), len(wanted)))
                    wanted.append(block)
                advance(block.size // 4)

            waiting = dict(_by_trace(self._open))
            self.spans_read = len(self._open)
            for number, block in enumerate(wanted):
                for trace_id, records in _by_trace(self._decode(block)).items():
                    if only is None or trace_id in only:
                        waiting.setdefault(trace_id, []).extend(records)
                        if last_block.get(trace_id) == number:
                            yield build_trace(waiting.pop(trace_id))
                advance(block.size - block.size // 4)
        for trace_id, records in waiting.items():
            if only is None or trace_id in only:
                yield build_trace(records)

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
        if any(not file.process and file.size for file in self.files):
            return InputError(f"{where}: no spans, only logs, metrics or empty batches. Is the trace exporter on?")
        if self.named and not any(map(os.path.isdir, self.named)):
            return InputError(f"{where}: empty, so there are no spans.")
        return InputError(
            f"Nothing is recorded in {where}. To record:\n"
            "  turntrace run your_agent.py    runs a Python program with tracing on\n"
            "  turntrace.configure()          does the same from inside the program\n"
            "  turntrace listen               receives OTLP from any other agent"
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
            self._warn(f"skipped {error.message}")

    def _add_note(self, path: str) -> None:
        try:
            self._open += open_spans(path)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path}: not a readable side file ({error})") from None

    def _add_file(self, path: str) -> None:
        file = File(path)
        # Opening every recording of a large folder would cost more than showing its last turn.
        if not file.process or path in self.named:
            file.prepare()
            if cause := why_not_a_trace(file):
                raise InputError(f"{file.name} is not a trace: {cause}")
        self.files.append(file)

    def _decode(self, block: Block) -> list[Record]:
        def on_damage(line: int, cause: str) -> None:
            # A recorder that is writing, or was killed, leaves a torn last line.
            if cause == CUT_SHORT and block.end == block.file.size and block.file.process:
                return
            if len(self.warned) <= MAX_WARNINGS:
                where = f"{block.file.name}, line {block.file.lines_before(block.start) + line + 1}"
                self.first_damage = self.first_damage or f"{where}: {cause}"
                damage.append(f"skipped {where}: {cause}")

        damage: list[str] = []
        records = decode(block.read(), on_damage)
        self.spans_read += len(records)
        for message in damage:
            self._warn(message)
        return records

    def _warn(self, message: str) -> None:
        if message not in self.warned and len(self.warned) <= MAX_WARNINGS:
            self.warned.add(message)
            text = message if len(self.warned) <= MAX_WARNINGS else "more was skipped, and is not listed"
            click.echo(f"turntrace: {InputError(text).format_message()}", err=True)


def _by_trace(records: Iterable[Record]) -> dict[str, list[Record]]:
    spelled: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        spelled[record.trace_id].append(record)
    traces: defaultdict[str, list[Record]] = defaultdict(list)
    for spelling, group in spelled.items():
        traces[hex_id(spelling, 32)] += group
    return traces


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    hidden = total < PROGRESS_FROM_BYTES or not sys.stderr.isatty()
    with click.progressbar(length=total, label="Reading", file=sys.stderr, hidden=hidden) as bar:
        yield bar.update

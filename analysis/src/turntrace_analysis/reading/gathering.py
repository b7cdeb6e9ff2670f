"""Gathers each trace's spans from wherever they stand, holding only the traces that are not yet whole.

A quick first pass learns which traces each block has a part of. The second lets a trace go after its last block.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec
from turntrace_export.otlp import Record, hex_id

from turntrace_analysis.formats.documents import CUT_SHORT, decode, skim
from turntrace_analysis.reading.files import Block
from turntrace_analysis.tree.build import build_trace
from turntrace_analysis.turn import Trace

_MAX_DAMAGE = 100


class Tally(msgspec.Struct):
    spans: int = 0
    damage: list[tuple[Block, int, str]] = msgspec.field(default_factory=list)
    """The block, the line within it, and the cause."""

    def add(self, other: "Tally") -> None:
        self.spans += other.spans
        self.damage += other.damage


class Share(msgspec.Struct):
    """Some of the traces, and the blocks that hold their spans."""

    blocks: list[Block]
    last_block: dict[str, Block]
    open: list[Record]
    tally: Tally = msgspec.field(default_factory=Tally)

    def traces(self, blocks: Iterable[Block]) -> Iterator[Trace]:
        """`blocks` goes through this share's blocks, which lets the caller watch."""
        waiting = _by_trace(self.open)
        self.tally.spans += len(self.open)
        for block in blocks:
            for trace_id, records in _by_trace(self._decode(block)).items():
                if trace_id in self.last_block:
                    self.tally.spans += len(records)
                    waiting[trace_id] += records
                    if self.last_block[trace_id] is block:
                        yield build_trace(waiting.pop(trace_id))
        yield from map(build_trace, waiting.values())

    def _decode(self, block: Block) -> list[Record]:
        def on_damage(line: int, cause: str) -> None:
            # A recorder that is writing, or was killed, leaves a torn last line.
            is_expected = cause == CUT_SHORT and block.end == block.file.size and block.file.is_recording
            if not is_expected and len(self.tally.damage) < _MAX_DAMAGE:
                self.tally.damage.append((block, line, cause))

        return decode(block.read(), on_damage)


def trace_ids(block: Block) -> list[str]:
    return [hex_id(spelling, 32) for spelling in {stub.trace_id for stub in skim(block.read())}]


def plan(
    blocks: Sequence[Block],
    ids: Sequence[list[str]],
    open: list[Record],
    only: Collection[str] | None = None,
    parts: int = 1,
) -> list[Share]:
    """Cuts the blocks into runs, and gives each trace to the run in which it ends. `ids` has each block's traces."""
    shares = [Share([], {}, []) for _ in range(parts)]
    owners: dict[str, int] = {}
    for number in reversed(range(len(blocks))):
        block, here = blocks[number], number * parts // len(blocks)
        needed_by = {here} if only is None else set()
        for trace_id in ids[number]:
            if only is None or trace_id in only:
                owner = owners.setdefault(trace_id, here)
                shares[owner].last_block.setdefault(trace_id, block)
                needed_by.add(owner)
        for owner in needed_by:
            shares[owner].blocks.append(block)
    for share in shares:
        share.blocks.reverse()
    for trace_id, records in _by_trace(open).items():
        if only is None or trace_id in only:
            shares[owners.get(trace_id, 0)].open += records
    return shares


def _by_trace(records: Iterable[Record]) -> defaultdict[str, list[Record]]:
    spelled: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        spelled[record.trace_id].append(record)
    traces: defaultdict[str, list[Record]] = defaultdict(list)
    for spelling, group in spelled.items():
        traces[hex_id(spelling, 32)] += group
    return traces

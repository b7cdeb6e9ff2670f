"""Gathers each trace's records from wherever they stand, holding only the traces that are not yet whole.

A quick first pass learns which traces each block has a part of. The second lets a trace go after its last block.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from turntrace_export.otlp import Record, Scope, hex_id

from turntrace_analysis.formats.documents import Contents, Stub, decode_all, skim
from turntrace_analysis.formats.salvage import CUT_SHORT
from turntrace_analysis.reading.files import Block
from turntrace_analysis.tree.build import build_traces
from turntrace_analysis.tree.groups import Group, Joint, by_group, is_grouped_by_trace, joints_of, log_key
from turntrace_analysis.tree.twin_traces import Sighting, sightings_in
from turntrace_analysis.turn import Trace

_MAX_DAMAGE = 100


class Survey(NamedTuple):
    """What the first pass learns of a block."""

    keys: list[str]
    """Its trace ids, and the keys of the groups that its log records join."""
    joints: Collection[Joint]
    last_end: int
    calling_scopes: Collection[str]
    """The scopes that may have a span for a call."""


def survey(block: Block) -> Survey:
    data = block.read()
    groups = skim(data)
    if groups is not None and all(is_grouped_by_trace(resource, scope) for resource, scope, _ in groups):
        spellings = {stub.trace_id for _, _, stubs in groups for stub in stubs}
        last_end = max([stub.end_time_unix_nano or 0 for _, _, stubs in groups for stub in stubs], default=0)
        calling: set[str] = set()
        for _, scope, stubs in groups:
            if _name(scope) not in calling and any(map(_may_be_a_call, stubs)):
                calling.add(_name(scope))
        return Survey([hex_id(spelling, 32) for spelling in spellings], (), last_end, calling)
    spans, logs = decode_all(data, lambda line, cause: None)
    keys = {hex_id(span.trace_id, 32) for span in spans} | set(filter(None, map(log_key, logs)))
    last_end = max((span.end_time_unix_nano or 0 for span in spans), default=0)
    return Survey(list(keys), joints_of(spans, logs), last_end, {each.scope for each in sightings_in(spans)})


def sightings(block: Block) -> list[Sighting]:
    return sightings_in(decode_all(block.read(), lambda line, cause: None).spans)


def _may_be_a_call(stub: Stub) -> bool:
    attributes = bytes(stub.attributes)
    return any(sign in attributes for sign in (b"oken", b"response.id", b"tool.name", b"tools/call"))


def _name(scope: Scope | None) -> str:
    return (scope and scope.name) or ""


class Tally(msgspec.Struct):
    spans: int = 0
    damage: list[tuple[Block, int, str]] = msgspec.field(default_factory=list)
    """The block, the line within it, and the cause."""

    def add(self, other: Tally) -> None:
        self.spans += other.spans
        self.damage += other.damage

    def decode(self, block: Block) -> Contents:
        def on_damage(line: int, cause: str) -> None:
            # A recorder that is writing, or was killed, leaves a torn last line.
            is_expected = cause == CUT_SHORT and block.end == block.file.size and block.file.is_recording
            if not is_expected and len(self.damage) < _MAX_DAMAGE:
                self.damage.append((block, line, cause))

        return decode_all(block.read(), on_damage)


class Share(msgspec.Struct):
    """Some of the traces, and the blocks that hold their records."""

    aliases: dict[str, str]
    blocks: list[Block] = msgspec.field(default_factory=list)
    last_block: dict[str, Block] = msgspec.field(default_factory=dict)
    open: list[Record] = msgspec.field(default_factory=list)
    tally: Tally = msgspec.field(default_factory=Tally)

    def batches(self, blocks: Iterable[Block]) -> Iterator[list[Trace]]:
        """The traces that each block completes. `blocks` goes through this share's, which lets the caller watch."""
        waiting = by_group(self.open, (), self.aliases)
        for block in blocks:
            whole = []
            for key, group in by_group(*self.tally.decode(block), self.aliases).items():
                if key not in self.last_block:
                    continue
                if earlier := waiting.pop(key, None):
                    earlier.spans += group.spans
                    earlier.logs += group.logs
                    group = earlier
                if self.last_block[key] is block:
                    whole.append(group)
                else:
                    waiting[key] = group
            yield self._built(whole)
        for group in waiting.values():
            yield self._built([group])

    def _built(self, groups: list[Group]) -> list[Trace]:
        self.tally.spans += sum(len(group.spans) for group in groups)
        return [trace for trace in build_traces(groups) if trace.spans]


def plan(
    blocks: Sequence[Block],
    surveys: Sequence[Survey],
    aliases: dict[str, str],
    open: list[Record],
    only: Collection[str] | None = None,
    parts: int = 1,
) -> list[Share]:
    """Cuts the blocks into runs, and gives each trace to the run in which it ends. `only` are trace ids."""
    wanted = None if only is None else {aliases.get(trace_id, trace_id) for trace_id in only}
    shares = [Share(aliases) for _ in range(parts)]
    owners: dict[str, int] = {}
    for number in reversed(range(len(blocks))):
        block, here = blocks[number], number * parts // len(blocks)
        keys: Iterable[str] = surveys[number].keys
        if aliases:
            keys = [aliases.get(key, key) for key in keys]
        needed_by = {here} if wanted is None else set()
        for key in keys if wanted is None else wanted.intersection(keys):
            owner = owners.setdefault(key, here)
            shares[owner].last_block.setdefault(key, block)
            needed_by.add(owner)
        for owner in needed_by:
            shares[owner].blocks.append(block)
    for share in shares:
        share.blocks.reverse()
    for key, group in by_group(open, (), aliases).items():
        if wanted is None or key in wanted:
            shares[owners.get(key, 0)].open += group.spans
    return shares

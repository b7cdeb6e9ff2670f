"""Finds and reads the two sides of `diff`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from turntrace_analysis import EVERY_TURN, Filter, InputError, Reader, Turn, Without, connect
from turntrace_analysis.comparison.sample import NO_PAIRING, Sample
from turntrace_analysis.scanning import Scanned, scan_traces
from turntrace_analysis.suggestions import did_you_mean

from turntrace_cli.reading import open_reader


class Source(NamedTuple):
    name: str
    reader: Reader
    wanted: Filter

    def turn(self, trace_id: str, span_id: str) -> Turn:
        turns = connect((turn for trace in self.reader.traces(only=[trace_id]) for turn in trace.turns), strays=True)
        for turn in turns:
            if turn.root.span_id == span_id:
                return turn
        raise InputError(f"The trace {trace_id} was removed while it was being read.")


def open_sources(texts: Sequence[str], folders: Sequence[str]) -> list[Source]:
    """Each text is a path, a `KEY=VALUE` or a trace id. The last two are looked up in `folders`, by one reader."""
    if texts.count("-") + folders.count("-") > 1:
        raise InputError("Standard input can be read only once.")
    filters = [_filter_of(text) for text in texts]
    shared = open_reader(folders) if any(filters) else None
    return [
        Source(text, shared, wanted) if shared and wanted else Source(text, open_reader([text]), EVERY_TURN)
        for text, wanted in zip(texts, filters, strict=True)
    ]


def _filter_of(text: str) -> Filter | None:
    if text == "-" or os.path.exists(text):
        return None
    if "=" in text:
        return Filter.of([text])
    if re.fullmatch(r"[0-9a-fA-F]{4,32}", text):
        return Filter.of(trace=text)
    folder, name = os.path.split(text)
    hint = did_you_mean(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ""
    raise InputError(f"{text} is no file or folder, no KEY=VALUE and no trace id. {hint}".rstrip())


def read_samples(sources: Sequence[Source], wanted: Filter, pair_by: str | None, without: Without) -> list[Sample]:
    """One for each source. Sources with the same reader are read in one pass."""
    samples = []
    for reader in dict.fromkeys(source.reader for source in sources):
        its_sources = [source for source in sources if source.reader is reader]
        sides = [(source.name, source.wanted) for source in its_sources]
        keys = [key for source in its_sources for key in source.wanted.keys]
        keys += [] if pair_by is None or pair_by == NO_PAIRING else [pair_by]
        parts, census = scan_traces(reader, wanted, partial(_sample, sides, pair_by, without), keys)
        for source, (sample, *others) in zip(its_sources, zip(*parts, strict=True), strict=True):
            for other in others:
                sample.merge(other)
            sample.is_damaged = bool(reader.first_damage)
            both = replace(wanted, terms=source.wanted.terms + wanted.terms, trace=source.wanted.trace or wanted.trace)
            if not sample.strata and not sample.running and (both != EVERY_TURN or not census.turns):
                raise InputError(f"Nothing to compare for {source.name}. {census.why_empty(reader, both)}")
            if source.wanted.trace and len({turn.trace_id for turn in sample.turns}) > 1:
                raise InputError(f"Several traces begin with {source.name}. Give more of the id.")
            samples.append(sample)
    return samples


def _sample(sides: list[tuple[str, Filter]], pair_by: str | None, without: Without, scanned: Scanned) -> list[Sample]:
    samples = [(Sample(name, pair_by, without), wanted) for name, wanted in sides]
    for trace, turns in scanned:
        chosen = set(turns)
        for sample, wanted in samples:
            for turn in trace.turns:
                is_wanted = turn in chosen and wanted.matches(turn)
                if is_wanted and wanted.trace and len(trace.turns) == 1:
                    sample.add_as_turn(turn)
                elif is_wanted or turn.invoker_ids:  # a subagent counts if the turn that launched it does
                    sample.add(turn)
    return [sample for sample, _ in samples]

"""One pass over the wanted turns of a large input, shared among processors."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from turntrace_analysis.errors import InputError, NoTurn, printable
from turntrace_analysis.filters import BUILT_IN_KEYS, EVERY_TURN, Filter, attribute_keys, values_of
from turntrace_analysis.reading.files import Block
from turntrace_analysis.reading.reader import Reader
from turntrace_analysis.reading.tail import tails
from turntrace_analysis.suggestions import did_you_mean
from turntrace_analysis.turn import Trace, Turn

_SAMPLED_TURNS = 200  # enough to suggest a key or a value

Scanned = Iterator[tuple[Trace, list[Turn]]]


class Census:
    """What the input held, wanted or not, so that a key or a value that it lacks can be explained."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.turns = 0
        self.wanted = 0
        self.has_fragments = False
        """Whether a wanted turn may be the late part of one that was not read."""
        self.values: dict[str, set[str]] = {key: set() for key in keys}
        """Some of the values of each key that was asked about."""
        self.labels: set[str] = set()
        self.attributes: set[str] = set()

    def count(self, turn: Turn) -> None:
        self.turns += 1
        is_sampled = self.turns <= _SAMPLED_TURNS
        for key, values in self.values.items():
            if is_sampled or not values:
                values.update(values_of(turn, key))
            if not values:
                self.labels.update(turn.labels)
                self.attributes.update(attribute_keys(turn) if is_sampled else ())

    def choose(self, turns: Iterable[Turn], wanted: Filter) -> Iterator[Turn]:
        for turn in turns:
            self.count(turn)
            if wanted.matches(turn):
                self.wanted += 1
                root = turn.root
                if root.resumes or (root.parent_id and root.parent is None and not turn.is_whole):
                    self.has_fragments = True
                yield turn

    def merge(self, other: Census) -> None:
        self.turns += other.turns
        self.wanted += other.wanted
        self.has_fragments |= other.has_fragments
        self.labels |= other.labels
        self.attributes |= other.attributes
        for key, values in other.values.items():
            self.values[key] |= values

    @property
    def unknown_keys(self) -> list[str]:
        return [key for key, values in self.values.items() if not values and key not in BUILT_IN_KEYS]

    @property
    def is_conclusive(self) -> bool:
        """Whether reading earlier parts of the input would change nothing."""
        return bool(self.turns) and not self.has_fragments and not self.unknown_keys

    def check_keys(self) -> None:
        """Raises `InputError` for a key that no turn has."""
        if self.turns and self.unknown_keys:
            key = self.unknown_keys[0]
            known = dict.fromkeys([*BUILT_IN_KEYS, *sorted(self.labels), *sorted(self.attributes)])
            raise InputError(f"No turn has the key {key!r}. {did_you_mean(key, known, 'keys')}")

    def hint(self, wanted: Filter) -> str:
        """A sentence about the value that was probably mistyped, with a space before it; or nothing."""
        for key, value, is_negated in wanted.terms:
            if not is_negated and self.values.get(key) and value not in self.values[key]:
                return " " + did_you_mean(value, sorted(self.values[key]), f"values seen for {key}")
        return ""

    def why_empty(self, reader: Reader, wanted: Filter) -> str:
        """Why no turn was wanted. It is safe to print."""
        if not self.turns:
            return str(reader.nothing_found())
        return printable(f"No turn has {wanted}.{self.hint(wanted)}")


def scan[T](
    reader: Reader, wanted: Filter, summary: Callable[[Iterator[Turn]], T], keys: Iterable[str] = ()
) -> tuple[list[T], Census]:
    """Gives the wanted turns to `summary`, in parts and in no order, on the terms of `Reader.summarise`.

    It raises `InputError` if nothing is recorded, or if no turn has one of the filter's keys or of `keys`.
    """
    return scan_traces(reader, wanted, partial(_of_turns, summary), keys, measure=wanted == EVERY_TURN)


def scan_traces[T](
    reader: Reader, wanted: Filter, summary: Callable[[Scanned], T], keys: Iterable[str] = (), measure: bool = False
) -> tuple[list[T], Census]:
    """As `scan`, but `summary` gets every trace that is read, each with its wanted turns."""
    keys = [*wanted.keys, *keys]
    for blocks in places_to_look(reader, wanted):
        results = reader.summarise(partial(_summarise, wanted, keys, summary), blocks, measure)
        census = Census(keys)
        for _, part in results:
            census.merge(part)
        if census.is_conclusive:
            break
    if not census.turns and not isinstance(reader.nothing_found(), NoTurn):
        raise reader.nothing_found()
    census.check_keys()
    return [result for result, _ in results], census


def places_to_look(reader: Reader, wanted: Filter) -> Iterator[list[Block] | None]:
    """The end of the input, if the wanted turns are all there. Then `None`, for all of it, in case of doubt."""
    if wanted.since is not None:
        blocks, horizon = next(tail for tail in tails(reader, wanted.since) if tail[1] < wanted.since)
        if horizon > 0:
            yield blocks
    yield None


def _summarise[T](
    wanted: Filter, keys: list[str], summary: Callable[[Scanned], T], traces: Iterator[Trace]
) -> tuple[T, Census]:
    census = Census(keys)
    return summary((trace, list(census.choose(trace.turns, wanted))) for trace in traces), census


def _of_turns[T](summary: Callable[[Iterator[Turn]], T], scanned: Scanned) -> T:
    return summary(turn for _, turns in scanned for turn in turns)

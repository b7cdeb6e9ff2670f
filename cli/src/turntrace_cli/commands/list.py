import itertools
import sys
from collections.abc import Iterator
from functools import partial
from operator import attrgetter

import click
import msgspec
from turntrace_analysis import Filter, Turn, Without, duration_of, scan, words

from turntrace_cli import options
from turntrace_cli.reading import open_reader
from turntrace_cli.views.listing import Cells, listing_lines, unique_length
from turntrace_cli.views.terminal import Terminal

_LINES_AT_ONCE = 1000


class _Entry(msgspec.Struct, gc=False):
    """What is kept of a turn: enough to sort it, and its line."""

    start: int
    trace_id: str
    duration: int
    cost: float
    """Below zero if it is not known."""
    is_linked: bool
    is_stray: bool
    has_failed: bool
    line: Cells | bytes


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--sort",
    type=click.Choice(["time", "duration", "cost"]),
    default="time",
    help="Oldest first (the default), slowest first, or dearest first.",
)
@click.option("--limit", "-n", metavar="N", type=click.IntRange(min=1), help="Only the N latest, slowest or dearest.")
@options.selection
@options.as_json
@options.colour
def command(
    paths: tuple[str, ...],
    sort: str,
    limit: int | None,
    wanted: Filter,
    without: Without,
    as_json: bool,
    colour: bool | None,
) -> None:
    """List turns: when, how long, why, cost, labels and id."""
    reader = open_reader(paths)
    parts, census = scan(reader, wanted, partial(_entries, without, as_json))
    found = [entry for part in parts for entry in part]
    found = [entry for entry in found if not entry.is_stray] or found
    found.sort(key=attrgetter("start", "trace_id"))
    if sort == "duration":
        found.sort(key=lambda entry: (entry.is_linked, -entry.duration))  # nobody waited for a linked subagent
    elif sort == "cost":
        found.sort(key=lambda entry: -entry.cost)
    shown = found[-(limit or 0) :] if sort == "time" else found[:limit]

    if not found:
        click.echo(census.why_empty(reader, wanted), err=as_json)
    if as_json:
        _print_json([entry.line for entry in shown if isinstance(entry.line, bytes)])
    elif found:
        terminal = Terminal(sys.stdout, colour)
        rows = [entry.line for entry in shown if isinstance(entry.line, Cells)]
        id_width = unique_length({entry.trace_id for entry in found})
        lines = listing_lines(_summary(found, len(shown), sort), rows, id_width, terminal.width)
        for batch in itertools.batched(lines, _LINES_AT_ONCE, strict=False):
            terminal.write(batch)


def _entries(without: Without, as_json: bool, turns: Iterator[Turn]) -> list[_Entry]:
    return [
        _Entry(
            turn.root.start,
            turn.trace_id,
            duration_of(turn, without),
            turn.usage.cost_usd if turn.usage.has_cost else -1,
            bool(turn.invoker_ids),
            turn.stray,
            turn.root.outcome == "failed",
            msgspec.json.encode(turn.to_dict(children=False, without=without)) if as_json else Cells.of(turn, without),
        )
        for turn in turns
    ]


def _print_json(turns: list[bytes]) -> None:
    output = sys.stdout.buffer
    output.write(b'{"turns": [')
    output.writelines(b",\n" + turn if number else turn for number, turn in enumerate(turns))
    output.write(b"]}\n")


def _summary(found: list[_Entry], shown: int, sort: str) -> str:
    turns = [entry for entry in found if not entry.is_linked] or found
    sentence = words.count(len(turns), "turn")
    if failed := sum(entry.has_failed for entry in turns):
        sentence += f", of which {failed} failed"
    if sort == "cost" and found[0].cost >= 0:
        sentence += f"; the dearest cost {words.dollars(found[0].cost)}."
    else:
        sentence += f"; the slowest took {words.duration(max(entry.duration for entry in turns))}."
    return sentence if shown == len(found) else f"{sentence} {shown} shown."

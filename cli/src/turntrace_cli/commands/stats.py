from collections.abc import Iterator
from functools import partial

import click
from turntrace_analysis import Filter, Totals, Turn, Without

from turntrace_cli import options
from turntrace_cli.commands._answers import print_answer
from turntrace_cli.views.totals import totals_lines


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option("--by", metavar="KEY", help="Group the turns by a key, such as a label, day or model.")
@options.selection
@options.as_json
@options.colour
def command(
    paths: tuple[str, ...], by: str | None, wanted: Filter, without: Without, as_json: bool, colour: bool | None
) -> None:
    """Sum up many turns: time, tokens, cost and errors.

    Gives the time by category; count, p50, p95, errors, tokens and cost by model, tool, hook and subagent; each model's
    speed and cache hit rate; and the failures by cause.
    """
    keys = [] if by is None else [by]
    print_answer(paths, wanted, partial(_add_up, by, without), totals_lines, as_json=as_json, colour=colour, keys=keys)


def _add_up(by: str | None, without: Without, turns: Iterator[Turn]) -> Totals:
    totals = Totals(by, without)
    for turn in turns:
        totals.add(turn)
    return totals

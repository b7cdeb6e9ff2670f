import sys
from collections.abc import Iterable

import click
from turntrace_analysis import (
    EVERY_TURN,
    Filter,
    NoTurn,
    Turn,
    Without,
    duration_of,
    last_turn,
    stream_turns,
    with_launched,
)

from turntrace_cli import options
from turntrace_cli.reading import open_reader
from turntrace_cli.views import print_turns, turns_as_json
lazy from turntrace_cli import following


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option("--all", "everything", is_flag=True, help="Every turn, in order of start.")
@options.selection
@click.option("--slowest", metavar="N", type=click.IntRange(min=1), help="The N longest turns.")
@click.option("--follow", "-f", is_flag=True, help="Keep watching, and print each turn as it ends.")
@click.option("--no-fold", is_flag=True, help="List every span, even of a turn with 100 or more.")
@options.as_json
@options.colour
def command(
    paths: tuple[str, ...],
    everything: bool,
    wanted: Filter,
    without: Without,
    slowest: int | None,
    follow: bool,
    no_fold: bool,
    as_json: bool,
    colour: bool | None,
) -> None:
    """Show the last turn: its tree, and where the time went.

    In the waterfall, a bar is solid where the time was that span's own, and thin where the span was only running.
    """
    if follow:
        if slowest or "-" in paths:
            raise click.UsageError("--follow cannot be used with --slowest, or on standard input.")
        following.follow(
            following.Follower(paths, everything, wanted), as_json, colour, fold=not no_fold, without=without
        )
        return
    reader = open_reader(paths)
    turns: Iterable[Turn]
    try:
        if everything or slowest or wanted != EVERY_TURN:
            turns = stream_turns(reader, wanted, slowest=slowest, without=without)
        else:
            turns = last_turn(reader)
    except NoTurn as answer:
        click.echo(str(answer), err=as_json)
        turns = []
    if as_json:
        sys.stdout.writelines(turns_as_json(turns, without))
    else:
        turns = _slowest_first(list(turns), without) if slowest else turns
        print_turns(turns, sys.stdout, colour=colour, fold=not no_fold, without=without)


def _slowest_first(turns: list[Turn], without: Without) -> list[Turn]:
    chosen = sorted((turn for turn in turns if not turn.invoker), key=lambda turn: -duration_of(turn, without))
    return list(dict.fromkeys([each for turn in chosen for each in with_launched([turn])] + turns))

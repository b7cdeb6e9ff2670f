import json
import re
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial

import click
from turntrace_analysis import NoTurn, Trace
from turntrace_analysis.totals import Totals

from turntrace_cli import options
from turntrace_cli.reading import open_reader
from turntrace_cli.views.terminal import Terminal
from turntrace_cli.views.totals import totals_json, totals_lines

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _parse_since(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip()):
        return time.time_ns() - float(ago[1]) * _UNIT_SECONDS[ago[2]] * 1e9
    try:
        return round(datetime.fromisoformat(text.strip()).timestamp() * 1e6) * 1000
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f"{text!r} is neither an age such as 90m, 12h or 7d, nor a date such as 2026-03-01"
        ) from None


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--since",
    metavar="WHEN",
    callback=_parse_since,
    help="Only turns that started since then: an age (90m, 12h, 7d), or a date or time (2026-03-01T09:00).",
)
@options.session
@options.as_json
@options.colour
def command(
    paths: tuple[str, ...], since: float | None, session: str | None, as_json: bool, colour: bool | None
) -> None:
    """Sum up many turns: time, tokens, cost and errors.

    Gives the time by category, and count, p50, p95, errors, tokens and cost by model, tool, hook and subagent.
    """
    reader = open_reader(paths)
    totals = Totals()
    found = 0
    for part, turns in reader.summarise(partial(_add_up, since, session)):
        totals.merge(part)
        found += turns
    if not found and not isinstance(reader.nothing_found(), NoTurn):
        raise reader.nothing_found()
    if not totals.spans:
        note = f"No turn matches; the input has {found}." if found else str(reader.nothing_found())
        click.echo(note, err=as_json)
    if as_json:
        click.echo(json.dumps(totals_json(totals)))
    elif totals.spans:
        terminal = Terminal(sys.stdout, colour)
        terminal.write(totals_lines(totals, terminal.width))


def _add_up(since: float | None, session: str | None, traces: Iterator[Trace]) -> tuple[Totals, int]:
    """Also returns how many turns there were, wanted or not."""
    totals = Totals()
    found = 0
    for trace in traces:
        for turn in trace.turns:
            found += 1
            if (since is None or turn.root.start >= since) and (session is None or turn.session_id == session):
                totals.add(turn)
    return totals, found

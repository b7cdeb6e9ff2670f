import json
import sys
from functools import partial

import click
from turntrace_analysis import Filter, Without, advise, scan

from turntrace_cli import options
from turntrace_cli.reading import open_reader, warn
from turntrace_cli.views.advice import advice_lines
from turntrace_cli.views.terminal import Terminal, safe


@click.command(epilog=options.PATHS_HELP)
@options.paths
@options.selection
@options.as_json
@options.colour
def command(paths: tuple[str, ...], wanted: Filter, without: Without, as_json: bool, colour: bool | None) -> None:
    """Say what to fix first, and what that would save.

    It looks for retries, tools that could run together, repeated calls, cache misses, approvals that are always
    granted, and slow hooks. Each saving comes from replaying the turns with that one change.
    """
    reader = open_reader(paths)
    (advice, *others), census = scan(reader, wanted, partial(advise, without=without))
    for other in others:
        advice.merge(other)
    if not census.wanted:
        click.echo(census.why_empty(reader, wanted), err=as_json)
    if as_json:
        click.echo(json.dumps(advice.to_dict()))
    elif census.wanted:
        terminal = Terminal(sys.stdout, colour)
        terminal.write(advice_lines(advice, terminal.width))
    for kind, error in advice.broken.items():
        warn(safe(f"the advisor {kind} failed, and is left out: {error}"))

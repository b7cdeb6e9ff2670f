from functools import partial

import click
from turntrace_analysis import Filter, Without, advise

from turntrace_cli import options
from turntrace_cli.commands._answers import print_answer
from turntrace_cli.reading import warn
from turntrace_cli.views.advice import advice_lines
from turntrace_cli.views.terminal import safe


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
    advice = print_answer(paths, wanted, partial(advise, without=without), advice_lines, as_json=as_json, colour=colour)
    for kind, error in advice.broken.items():
        warn(safe(f"the advisor {kind} failed, and is left out: {error}"))

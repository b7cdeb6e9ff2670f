"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click
lazy from turntrace_analysis import Filter

paths = click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(allow_dash=True, readable=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
colour = click.option("--color/--no-color", "colour", default=None, help="By default, colour is for a terminal only.")

PATHS_HELP = (
    "PATH is a file, a folder, or - for standard input. Without one, the recording folder is read: "
    "TURNTRACE_RECORD_DIR, or else .turntrace."
)

_SELECTION = (
    click.option(
        "--where",
        multiple=True,
        metavar="KEY=VALUE",
        help="Only turns with this value, or with != those without it. A key is session, agent, outcome, day, hour, "
        "model, tool, a label or an attribute. It can be repeated.",
    ),
    click.option(
        "--since",
        metavar="WHEN",
        help="Only turns that started since then: an age (90m, 12h, 7d), yesterday, or a date (2026-03-01T09:00).",
    ),
    click.option("--until", metavar="WHEN", help="Only turns that started before then."),
    click.option("--session", metavar="ID", help="Only the turns of this session."),
    click.option("--trace", metavar="ID", help="Only the turns of this trace. The beginning of the id is enough."),
    click.option("--failed", is_flag=True, help="Only turns in which something failed or was lost."),
    click.option("--without", type=click.Choice(["user"]), help="Leave people's waits out of durations and rankings."),
)


def selection(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that select turns. The command gets them as `wanted`, a `Filter`, and `without`."""

    @functools.wraps(command)
    def with_filter(**given: Any) -> None:
        parts = {name: given.pop(name) for name in ("where", "since", "until", "session", "trace", "failed")}
        command(wanted=Filter.of(**parts), **given)

    for option in reversed(_SELECTION):
        with_filter = option(with_filter)
    return with_filter

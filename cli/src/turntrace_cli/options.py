"""Options that several commands share."""

import click

paths = click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(allow_dash=True, readable=False))
session = click.option("--session", metavar="ID", help="Only the turns of this session.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
colour = click.option("--color/--no-color", "colour", default=None, help="By default, colour is for a terminal only.")

PATHS_HELP = (
    "PATH is a file, a folder, or - for standard input. Without one, the recording folder is read: "
    "TURNTRACE_RECORD_DIR, or else .turntrace."
)

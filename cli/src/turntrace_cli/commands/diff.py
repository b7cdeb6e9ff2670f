import io
import json
import os
import sys

import click
from turntrace_analysis import Diff, Filter, Without
from turntrace_analysis.comparison.metrics import parse_gate

from turntrace_cli import options
from turntrace_cli.sides import Source, open_sources, read_samples
from turntrace_cli.views.difference import diff_lines, diff_markdown
from turntrace_cli.views.terminal import Terminal
from turntrace_cli.writing import refuse_to_overwrite, write_private
lazy from turntrace_cli.reports import diff_as_html

_FORMATS = {".txt": "text", ".json": "json", ".md": "markdown", ".html": "html"}


@click.command()
@click.argument("before")
@click.argument("after")
@click.option(
    "--in",
    "folders",
    multiple=True,
    metavar="PATH",
    help="Where to look up a KEY=VALUE or a trace id. By default it is the recording folder.",
)
@click.option(
    "--pair-by",
    metavar="KEY",
    help="Compare only turns that have the same value for this key. By default it is test, if both sides have that; "
    "none turns pairing off.",
)
@click.option(
    "--fail-over",
    "gates",
    multiple=True,
    metavar="METRIC=10%",
    help="Exit 1 if this metric is worse by more than this, or cannot be judged. It can be repeated.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_FORMATS.values())),
    help="By default it is text, or what the output's extension says.",
)
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    default="-",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    help="Write to this file, and print the text as well.",
)
@options.selection
@options.as_json
@options.colour
def command(
    before: str,
    after: str,
    folders: tuple[str, ...],
    pair_by: str | None,
    gates: tuple[str, ...],
    form: str | None,
    output: str,
    wanted: Filter,
    without: Without,
    as_json: bool,
    colour: bool | None,
) -> None:
    """Say what changed between two sets of turns, and why.

    BEFORE and AFTER are each a file or folder, a KEY=VALUE such as release=42, or a trace id. A change is called worse
    or better only if it is more than noise.
    """
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json cannot be used with --format {form}.")
    form = "json" if as_json else form or _FORMATS.get(os.path.splitext(output)[1].lower(), "text")
    limits = [parse_gate(text) for text in gates]
    sources = open_sources([before, after], folders)
    refuse_to_overwrite(output, *(source.reader for source in sources))
    diff = Diff(*read_samples(sources, wanted, pair_by, without))
    breaches = [breach for name, limit in limits if (breach := diff.metrics[name].breach(limit))]

    if form != "text" or output != "-":
        write_private(output, _document(diff, breaches, form, sources))
    if form == "text" or output != "-":
        terminal = Terminal(sys.stdout, colour)
        terminal.write(diff_lines(diff, breaches, terminal.width))
    sys.exit(1 if breaches else 0)


def _document(diff: Diff, breaches: list[str], form: str, sources: list[Source]) -> bytes:
    if form == "json":
        return (json.dumps(diff.to_dict() | {"failed": breaches}) + "\n").encode()
    if form == "markdown":
        return diff_markdown(diff, breaches).encode()
    if form == "html":
        return diff_as_html(diff, sources[0].turn(*diff.before.typical), sources[1].turn(*diff.after.typical))
    text = io.StringIO()
    terminal = Terminal(text, colour=False)
    terminal.write(diff_lines(diff, breaches, terminal.width))
    return text.getvalue().encode()

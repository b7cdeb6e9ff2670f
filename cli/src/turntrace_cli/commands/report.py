import os
from collections.abc import Iterable

import click
from turntrace_analysis import Filter, InputError, Turn, Without, stream_turns, words

from turntrace_cli import options
from turntrace_cli.reading import open_reader
from turntrace_cli.reports import as_html, as_perfetto
from turntrace_cli.views.terminal import safe
from turntrace_cli.writing import refuse_to_overwrite, write_private

MAX_SPANS = 250_000


def _within_limit(turns: Iterable[Turn]) -> list[Turn]:
    held, spans = [], 0
    for turn in turns:
        held.append(turn)
        spans += len(turn.spans)
        if spans > MAX_SPANS:
            raise InputError(
                f"A report holds up to {MAX_SPANS} spans, and there are more. "
                "Choose some turns with --slowest N, --since or --where."
            )
    return held


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    help="The file to write, or - for standard output.",
)
@click.option("--format", "form", type=click.Choice(["html", "perfetto"]), default="html", show_default=True)
@options.selection
@click.option("--slowest", metavar="N", type=click.IntRange(min=1), help="The N longest turns.")
def command(
    paths: tuple[str, ...], output: str, form: str, wanted: Filter, without: Without, slowest: int | None
) -> None:
    """Write the turns as one HTML page that needs nothing else, or as a Perfetto trace.

    The file holds the spans' attributes, with any prompts among them, so at first only you can read it.
    """
    reader = open_reader(paths)
    refuse_to_overwrite(output, reader)
    turns = _within_limit(stream_turns(reader, wanted, slowest=slowest, without=without))
    if form == "html":
        names = ["standard input" if path == "-" else os.path.basename(os.path.abspath(path)) for path in reader.paths]
        report = as_html(turns, ", ".join(names[:3]) + ", …" * (len(names) > 3))
    else:
        report = as_perfetto(turns)
    write_private(output, report)
    if output == "-":
        return
    spans = sum(len(turn.spans) for turn in turns)
    click.echo(f"Wrote {words.count(len(turns), 'turn')}, {words.count(spans, 'span')}, to {safe(output)}", err=True)

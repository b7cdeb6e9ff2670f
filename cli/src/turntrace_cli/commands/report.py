import os
from collections.abc import Iterable, Iterator
from pathlib import Path
lazy import tempfile
lazy import webbrowser

import click
from turntrace_analysis import Filter, InputError, Reader, Turn, Without, stream_turns, words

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


def _with_strays(turns: list[Turn], reader: Reader, wanted: Filter) -> Iterator[Turn]:
    """`stats` counts the calls outside any turn, and the page's totals must equal its."""
    yield from turns
    if not any(turn.stray for turn in turns):
        for trace in reader.traces():
            yield from (turn for turn in trace.turns if turn.stray and wanted.matches(turn))


def _title(reader: Reader) -> str:
    names = ["standard input" if path == "-" else os.path.basename(os.path.abspath(path)) for path in reader.paths]
    return ", ".join(names if len(names) <= 3 else [*names[:3], "…"])


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    help="The file to write, or - for standard output.",
)
@click.option(
    "--open", "opens", is_flag=True, help="Open the page in your browser. Without -o, it is a temporary file."
)
@click.option("--format", "form", type=click.Choice(["html", "perfetto"]), default="html", show_default=True)
@options.selection
@click.option("--slowest", metavar="N", type=click.IntRange(min=1), help="The N longest turns.")
def command(
    paths: tuple[str, ...],
    output: str | None,
    opens: bool,
    form: str,
    wanted: Filter,
    without: Without,
    slowest: int | None,
) -> None:
    """Write the turns as one HTML page that needs nothing else, or as a Perfetto trace.

    The file holds the spans' attributes, with any prompts among them, so at first only you can read it.
    """
    if output is None and not opens:
        raise click.UsageError("Say where the report goes, with -o FILE or --open.")
    if opens and (form != "html" or output == "-"):
        raise click.UsageError("--open needs an HTML file, so it cannot be used with --format perfetto or -o -.")
    reader = open_reader(paths)
    if output is not None:
        refuse_to_overwrite(output, reader)
    turns = _within_limit(stream_turns(reader, wanted, slowest=slowest, without=without))
    if form == "perfetto":
        report = as_perfetto(turns)
    elif slowest:
        report = as_html(turns, _title(reader), without, order="slowest")
    else:
        report = as_html(_within_limit(_with_strays(turns, reader, wanted)), _title(reader), without)
    if output is None:
        output = os.path.join(tempfile.mkdtemp(prefix="turntrace-"), "report.html")
    write_private(output, report)
    if output == "-":
        return
    spans = sum(len(turn.spans) for turn in turns)
    click.echo(f"Wrote {words.count(len(turns), 'turn')}, {words.count(spans, 'span')}, to {safe(output)}", err=True)
    if opens and not webbrowser.open(Path(output).resolve().as_uri()):
        click.echo("No browser was found. Open the file yourself, or name a browser in BROWSER.", err=True)

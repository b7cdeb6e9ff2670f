import importlib.util
import os
import tempfile
from functools import partial

import click
from turntrace_analysis import Filter, InputError, Without, scan, words
lazy from turntrace_analysis import parquet

from turntrace_cli import options
from turntrace_cli.reading import open_reader, warn
from turntrace_cli.views.terminal import safe
from turntrace_cli.writing import refuse_to_overwrite


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--output",
    "-o",
    metavar="FILE.parquet",
    required=True,
    type=click.Path(dir_okay=False, readable=False),
    help="The file to write.",
)
@options.selection
def command(paths: tuple[str, ...], output: str, wanted: Filter, without: Without) -> None:
    """Write a Parquet file for DuckDB, Spark or a warehouse.

    It has one row a span, with its ids, times, usage and labels, and none of its other attributes.
    """
    if importlib.util.find_spec("pyarrow") is None:
        raise InputError("Parquet needs pyarrow. Install it, or the extra `parquet` of turntrace-cli.")
    reader = open_reader(paths)
    refuse_to_overwrite(output, reader)
    if not output.lower().endswith((".parquet", ".pq")):
        raise InputError(f"Only Parquet can be exported. Did you mean {os.path.splitext(output)[0]}.parquet?")
    # Arrow's own allocators hold on to hundreds of megabytes that they no longer use.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

    try:
        # Beside the output, so that the finished file can take its place in one step.
        with tempfile.TemporaryDirectory(prefix=".export-", dir=os.path.dirname(os.path.abspath(output))) as scratch:
            shares, census = scan(reader, wanted, partial(parquet.write_share, scratch, without))
            finished = os.path.join(scratch, "spans.parquet")
            rows = parquet.join_shares(shares, finished)
            os.chmod(finished, 0o600)
            os.replace(finished, output)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}.") from None
    if not census.wanted:
        warn(census.why_empty(reader, wanted))
    click.echo(f"Wrote {words.count(rows, 'span')} of {words.count(census.wanted, 'turn')} to {safe(output)}.")

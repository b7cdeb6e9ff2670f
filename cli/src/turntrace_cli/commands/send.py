"""`turntrace send`: deliver spans from disk to an OTLP endpoint."""

from collections.abc import Iterator
from pathlib import Path

import click
from turntrace_analysis import InputError, default_folder
from turntrace_analysis.reading.files import File, files_in
from turntrace_export._send import Sender

_REFUSALS_IN_A_ROW = 5


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@click.option("--endpoint", metavar="URL", help="Where to send. Default: as the OTEL_EXPORTER_OTLP_* variables say.")
@click.option(
    "--dir",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with the unsent spans. Default: TURNTRACE_RECORD_DIR, or .turntrace.",
)
def command(paths: tuple[Path, ...], endpoint: str | None, folder: Path | None) -> None:
    """Deliver the unsent spans, or all in the files and folders named, to an OTLP endpoint."""
    if paths and folder:
        raise click.UsageError("give either --dir or paths")
    folder = folder or Path(default_folder())
    try:
        files = [file for path in paths for file in _named(path)] if paths else Sender.unsent_in(folder)
        if not files:
            click.echo("Nothing to send." if paths else f"Nothing to send: there are no unsent spans in {folder}.")
            return
        sender = Sender(_read, endpoint)
        through = _send_all(sender, list(dict.fromkeys(files)))
    except (ValueError, ImportError) as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror or error}") from None

    click.echo(f"Sent {sender.delivered} span{'s' * (sender.delivered != 1)}.")
    if not through:
        what = f"{sender.refused} of them, even alone" if sender.refused and sender.delivered else "all of them"
        raise click.ClickException(f"the endpoint did not take {what} ({sender.reason}). They are still on disk.")
    if sender.damaged:
        raise InputError("\n".join(f"{path}: not all could be read: {why}" for path, why in sender.damaged.items()))


def _send_all(sender: Sender, files: list[Path]) -> bool:
    all_through, refusals = True, 0
    for file in files:
        before = sender.delivered
        is_through = sender.send(file)
        all_through &= is_through
        refusals = 0 if is_through or sender.delivered > before else refusals + 1
        if sender.is_down or refusals == _REFUSALS_IN_A_ROW:
            break
    return all_through


def _named(path: Path) -> list[Path]:
    return [Path(file) for file in files_in(str(path)) if not file.endswith(".open")] if path.is_dir() else [path]


def _read(path: Path) -> Iterator[bytes]:
    file = File(str(path))
    file.prepare()
    return (block.read() for block in file.blocks())

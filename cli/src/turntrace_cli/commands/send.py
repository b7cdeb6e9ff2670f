"""`turntrace send`: deliver spans from disk to an OTLP endpoint."""

from collections.abc import Iterator
from pathlib import Path

import click
from turntrace_analysis import InputError, open_spans, records_in, words
from turntrace_analysis.reading.files import files_in
from turntrace_export import files
from turntrace_export.otlp import Record, Status, wrapped
lazy from turntrace_export.sending import Sender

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
    folder = folder or Path(files.default_folder())
    try:
        source = _Source([file for path in paths for file in _named(path)] if paths else _unsent(folder))
        if not source.paths:
            click.echo("Nothing to send." if paths else f"Nothing to send: there are no unsent spans in {folder}.")
            return
        sender = Sender(source.read, endpoint)
        is_through = _send_all(sender, source.paths)
    except (ValueError, ImportError) as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror or error}") from None

    click.echo(f"Sent {_spans(sender.delivered)}.")
    declined = []
    if sender.rejected:
        declined.append(f"the endpoint rejected {_spans(sender.rejected)} ({sender.rejection})")
    if not is_through:
        declined.append(f"the endpoint did not take all of them ({sender.reason})")
    if declined:
        raise click.ClickException(f"{', and '.join(declined)}. They are still on disk.")
    unread = [f"{path}: not all could be read: {why}" for path, why in source.damaged.items()]
    if sender.invalid:
        unread.append(f"Left out {_spans(sender.invalid)} without ids, or with a time or a count out of range.")
    if unread:
        raise InputError("\n".join(unread))


class _Source:
    """The files to send, and their spans. The spans that a killed process had open come last."""

    def __init__(self, paths: list[Path]) -> None:
        self.damaged: dict[Path, str] = {}
        self._lost = {path: _lost_spans(path) for path in paths if _is_side_file(path)}
        self._still_lost = {span.span_id for spans in self._lost.values() for span in spans}
        self.paths = [path for path in dict.fromkeys(paths) if path not in self._lost]
        self.paths += [path for path, spans in self._lost.items() if spans]

    def read(self, path: Path) -> Iterator[list[Record]]:
        if path in self._lost:
            yield [span for span in self._lost[path] if span.span_id in self._still_lost]
            return

        def on_damage(cause: str) -> None:
            if not (files.parse(path.name) and "cut short" in cause):  # a killed process's last line is harmless
                self.damaged.setdefault(path, cause)

        try:
            for spans in records_in(str(path), on_damage):
                self._still_lost.difference_update(span.span_id for span in spans)  # it ended just before the kill
                yield spans
        except InputError as error:
            if path.exists():
                on_damage(str(error).removeprefix(f"{path} is ").removeprefix(f"{path}: "))


def _lost_spans(side_file: Path) -> list[Record]:
    """None while the process lives: it will deliver them itself."""
    lost = [span for span in open_spans(str(side_file)) if span.unfinished == "lost"]
    for span in lost:
        span.attributes = [*(span.attributes or ()), *wrapped({"turntrace.outcome": "lost"})]
        span.status = Status(2, "its process was killed")
    return lost


def _send_all(sender: Sender, paths: list[Path]) -> bool:
    all_through, refusals = True, 0
    for path in paths:
        before = sender.delivered
        is_through = sender.send(path)
        all_through &= is_through
        refusals = 0 if is_through or sender.delivered > before else refusals + 1
        if sender.is_down or refusals == _REFUSALS_IN_A_ROW:
            break
    return all_through


def _unsent(folder: Path) -> list[Path]:
    return [path for path, name in files.listing(folder) if name.kind in files.UNSENT_KINDS]


def _named(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [Path(file) for file in files_in(str(path)) if not file.endswith(files.Kind.LOGS.value)]


def _is_side_file(path: Path) -> bool:
    return path.name.endswith(files.Kind.OPEN.value)


def _spans(count: int) -> str:
    return words.count(count, "span")

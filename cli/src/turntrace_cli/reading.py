"""A reader that tells the user, on standard error, what it skips and how far it has come."""

import atexit
import gc
import sys
from collections.abc import Sequence

import click
from turntrace_analysis import Reader

PROGRESS_FROM_BYTES = 32 * 1024**2


def open_reader(paths: Sequence[str]) -> Reader:
    gc.set_threshold(100_000)  # reading makes very many objects, and next to no garbage in cycles
    atexit.register(gc.freeze)  # or Python looks through them all once more as it exits
    return Reader(paths, on_warning=warn, on_progress=_show_progress)


def warn(message: str) -> None:
    click.echo(f"turntrace: {message}", err=True)


def _show_progress(done: float, size: int) -> None:
    """One line, which is erased at the end."""
    if size >= PROGRESS_FROM_BYTES and sys.stderr.isatty():
        line = f"Reading {size / 1024**2:,.0f} MB: {done:.0%}"
        click.echo(f"{line}\r" if done < 1 else f"{line}\r{' ' * len(line)}\r", err=True, nl=False)

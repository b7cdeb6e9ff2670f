"""What `turntrace run` prints on standard error once the program has ended."""

import heapq
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import click

# The program should not wait for the reader and the views to load.
lazy from turntrace_analysis import InputError, Reader, Turn, connect

lazy from turntrace_cli.views import print_turns
lazy from turntrace_cli.views.terminal import safe

from .listening import Sender
from .recording import Recording

_MOST_TURNS = 50


def say(message: str) -> None:
    with suppress(OSError):
        click.echo(f"turntrace: {safe(message.removeprefix('turntrace: ').rstrip())}", err=True)


def print_summary(recording: Recording, sender: Sender | None, explain: bool) -> None:
    """With `explain`, a run without turns gets the likely cause."""
    if sys.stderr is None:
        return
    for message in recording.messages():
        say(message)
    turns, count = _last_turns(recording.files())
    if not turns:
        say(f"no turns were recorded. {_why_none(recording, sender) if explain else ''}")
        return
    click.echo(err=True)
    print_turns(turns, sys.stderr)
    if count > len(turns):
        click.echo(f"\nThe last {len(turns)} of {count:,} turns. For all of them: turntrace list", err=True)


def _last_turns(files: Sequence[Path]) -> tuple[list[Turn], int]:
    """The turns that started last, in order, and how many there are in all. No others are held in memory."""
    count = 0

    def counted() -> Iterator[Turn]:
        nonlocal count
        for trace in Reader(files).traces() if files else ():
            count += sum(not turn.stray for turn in trace.turns)
            yield from trace.turns

    try:
        last = heapq.nlargest(_MOST_TURNS, counted(), key=lambda turn: (not turn.stray, turn.root.start))
    except InputError:
        return [], 0
    return connect(last), count


def _why_none(recording: Recording, sender: Sender | None) -> str:
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return "OTEL_SDK_DISABLED turns all tracing off."
    if recording.has_lost_spans():
        return "The spans could not be written."
    if sender and recording.files():
        return f"What {sender.name} sent holds no model call, tool or agent."
    if sender:
        return f"Nothing arrived from {sender.name}."
    if not recording.reached_python():
        return "The command started no Python that has turntrace installed. If it sends OTLP, add --listen."
    return "See `turntrace plugins` for the libraries that are traced, or wrap each in `turntrace.interaction()`."

"""What `stats` and `advise` have in common: one answer, added up over the turns and printed as text or JSON."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, Self

import click
from turntrace_analysis import Filter, Turn, scan

from turntrace_cli.reading import open_reader
from turntrace_cli.views.terminal import Line, Terminal


class Answer(Protocol):
    def merge(self, other: Self) -> None: ...

    def to_dict(self) -> dict[str, Any]: ...


def print_answer[A: Answer](
    paths: Sequence[str],
    wanted: Filter,
    add_up: Callable[[Iterator[Turn]], A],
    as_lines: Callable[[A, int], Iterable[Line]],
    *,
    as_json: bool,
    colour: bool | None,
    keys: Iterable[str] = (),
) -> A:
    """`add_up` and `keys` are as for `scan`. `as_lines` gets the whole answer, and the terminal's width."""
    reader = open_reader(paths)
    (answer, *others), census = scan(reader, wanted, add_up, keys)
    for other in others:
        answer.merge(other)
    if not census.wanted:
        click.echo(census.why_empty(reader, wanted), err=as_json)
    if as_json:
        click.echo(json.dumps(answer.to_dict()))
    elif census.wanted:
        terminal = Terminal(sys.stdout, colour)
        terminal.write(as_lines(answer, terminal.width))
    return answer

"""Turns as the JSON that `show --json` prints."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from turntrace_analysis import Turn, Without


def turns_as_json(turns: Iterable[Turn], without: Without = None) -> Iterator[str]:
    """Pieces of text that together are `{"turns": […]}`."""
    yield '{"turns": ['
    for number, turn in enumerate(turns):
        yield (",\n" if number else "") + turn_as_json(turn, without)
    yield "]}\n"


def turn_as_json(turn: Turn, without: Without) -> str:
    """One line. It is put together by hand because JSON encoders recurse, and trees can be deeper than they allow."""
    pieces = []
    pending: list[dict[str, Any] | str] = [turn.to_dict(without=without)]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
            continue
        children = node.pop("children")
        pieces.append(json.dumps(node)[:-1] + ', "children": [')
        pending.append("]}")
        for number, child in enumerate(reversed(children)):
            pending += (", ", child) if number else (child,)
    return "".join(pieces)

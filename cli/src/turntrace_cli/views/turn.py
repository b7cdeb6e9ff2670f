"""A turn as text: the biggest cause, the tree, and where the time went."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import IO

from turntrace_analysis import (
    Turn,
    Usage,
    headline,
    split_time,
    usage_by_span,
    with_launched,
    words,
)

from turntrace_cli.views.categories import category_lines
from turntrace_cli.views.terminal import Line, Terminal, cells, fit, flow, safe
from turntrace_cli.views.waterfall import Waterfall, invocation_kind


def print_turns(
    turns: Iterable[Turn], stream: IO[str], *, colour: bool | None = None, width: int | None = None, fold: bool = True
) -> None:
    """Prints turns as `turntrace show` does, in the order given. Colour and width default to what suits the stream."""
    terminal = Terminal(stream, colour, width)
    for number, turn in enumerate(turns):
        terminal.write([*rule(terminal.width) * bool(number), *turn_lines(turn, terminal.width, fold)])


def rule(width: int) -> list[Line]:
    return [[], [("─" * width, "dim")]]


def turn_lines(turn: Turn, width: int, fold: bool = True) -> Iterator[Line]:
    split = split_time(turn.root, turn.spans)
    usage = usage_by_span(turn.spans)
    sentence = safe(headline(turn, split))
    for text in textwrap.wrap(sentence, width * len(sentence) // cells(sentence), break_on_hyphens=False):
        yield fit([(text, "bold")], width)
    yield from ([(text, "dim")] for text in flow(_identity(turn), width))
    yield []
    waterfall = Waterfall(turn, split, usage, width, fold)
    yield from waterfall.lines()
    legend = ["Folded; --no-fold lists every span" * waterfall.is_folded, "■ its own time  ─ open meanwhile"]
    yield from ([(text.rjust(width), "dim")] for text in flow(legend, width))
    yield []
    yield from category_lines(split.by_category, width)
    yield []
    own = usage.get(turn.root) or Usage()
    yield from ([(text, "")] for text in flow(words.usage_parts(own), width))
    if launched := [each for each in with_launched([turn]) if each is not turn]:
        for each in launched:
            own.add(usage_by_span(each.spans).get(each.root) or Usage())
        parts = [f"with {words.count(len(launched), 'linked subagent')}: {words.tokens(own)}", words.cost(own)]
        yield from ([(text, "")] for text in flow(parts, width))


def _identity(turn: Turn) -> list[str]:
    parts = [words.moment(turn.root.start), words.count(len(turn.spans), "span"), f"trace {safe(turn.trace_id)}"]
    if turn.invoker_ids:
        by = f" by {safe(turn.invoker.type)} {safe(turn.invoker.name)[:20]}".rstrip() if turn.invoker else ""
        parts.append(f"{invocation_kind(turn.root)} subagent, launched{by} in trace {safe(turn.invoker_ids[0][:8])}")
    elif session_id := turn.session_id:
        parts.append(f"session {safe(session_id)}")
    return parts

"""A turn as text: the biggest cause, the tree, and where the time went."""

from collections.abc import Iterable, Iterator
from typing import IO

from turntrace_analysis import UNTYPED, Span, Turn, Usage, Within, Without, advise, with_launched, words
from turntrace_analysis.measures.headline import headline

from turntrace_cli.views.categories import category_lines
from turntrace_cli.views.layout import paragraph
from turntrace_cli.views.terminal import Line, Terminal, flow, safe
from turntrace_cli.views.waterfall import Waterfall, invocation_kind


def print_turns(
    turns: Iterable[Turn],
    stream: IO[str],
    *,
    colour: bool | None = None,
    width: int | None = None,
    fold: bool = True,
    without: Without = None,
) -> None:
    """Prints turns as `turntrace show` does, in the order given. Colour and width default to what suits the stream."""
    terminal = Terminal(stream, colour, width)
    for number, turn in enumerate(turns):
        separator = rule(terminal.width) if number else []
        terminal.write([*separator, *_explanation(turn, terminal.width, fold, without)])
        terminal.write(_best_finding(turn, terminal.width, without))  # apart, as it may have to load the price list


def rule(width: int) -> list[Line]:
    return [[], [("─" * width, "dim")]]


def turn_lines(turn: Turn, width: int, fold: bool = True, without: Without = None) -> Iterator[Line]:
    yield from _explanation(turn, width, fold, without)
    yield from _best_finding(turn, width, without)


def _explanation(turn: Turn, width: int, fold: bool, without: Without) -> Iterator[Line]:
    yield from paragraph(headline(turn, without), "bold", width)
    if turn.within:
        yield from paragraph(_surroundings(turn, turn.within), "", width)
    yield from ([(text, "dim")] for text in flow(_identity(turn), width))
    yield []
    waterfall = Waterfall(turn, width, fold)
    yield from waterfall.lines()
    legend = [
        "… is text withheld for privacy" if waterfall.has_withheld else "",
        "Folded; --no-fold lists every span" if waterfall.is_folded else "",
        "■ its own time  ─ open meanwhile",
    ]
    yield from ([(text.rjust(width), "dim")] for text in flow(legend, width))
    yield []
    time = {name: nanos for name, nanos in turn.split.by_category.items() if name != without}
    yield from category_lines(time, width, turn.model_time, turn.unreported)
    yield []
    yield from ([(text, "")] for text in flow(words.usage_parts(turn.usage), width))
    turns = with_launched([turn])
    if len(turns) > 1:
        total = Usage()
        for each in turns:
            total.add(each.usage)
        parts = [f"with {words.count(len(turns) - 1, 'linked subagent')}: {words.tokens(total)}", words.cost(total)]
        yield from ([(text, "")] for text in flow(parts, width))


def _best_finding(turn: Turn, width: int, without: Without) -> Iterator[Line]:
    if turn.root.outcome != "running" and (findings := advise([turn], without=without).findings):
        yield []
        yield from paragraph(f"To save {findings[0].saving}: {findings[0].message}", "", width)


def _surroundings(turn: Turn, within: Within) -> str:
    whole = words.duration(within.request.duration)
    sentence = f"This turn is only {words.duration(turn.root.duration)} of the {whole} that {within.name[:60]} took."
    if not within.others:
        return f"{sentence} Nothing else in it has a span."
    named = [f"{_label(span)} ({words.duration(span.duration)})" for span in within.others[:3]]
    more = f", and {len(within.others) - 3} more" if within.others[3:] else ""
    return f"{sentence} Also in it: {', '.join(named)}{more}."


def _label(span: Span) -> str:
    return span.name[:40] if span.type == UNTYPED else f"{span.type} {span.name[:40]}".rstrip()


def _identity(turn: Turn) -> list[str]:
    parts = [words.moment(turn.root.start), words.count(len(turn.spans), "span"), f"trace {safe(turn.trace_id)}"]
    if turn.invoker_ids:
        by = f" by {safe(turn.invoker.type)} {safe(turn.invoker.name)[:20]}".rstrip() if turn.invoker else ""
        parts.append(f"{invocation_kind(turn.root)} subagent, launched{by} in trace {safe(turn.invoker_ids[0][:8])}")
    elif session_id := turn.session_id:
        parts.append(f"session {safe(session_id)}")
    return parts

"""A turn as text: the biggest cause, the tree, and where the time went."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from turntrace_cli.analysis import Split, Usage, split_time, usage_by_span
from turntrace_cli.tree import Span, Turn, with_launched
from turntrace_cli.tree.model import UNTYPED
from turntrace_cli.views import words
from turntrace_cli.views.terminal import Line, Terminal, cells, fit, flow, safe
from turntrace_cli.views.waterfall import Waterfall, invocation_kind

# For each category, the words for one named cause, and for the category as a whole.
_CAUSES = {
    "model": ("waiting for the model ({})", "waiting for the model"),
    "user": ("waiting for approval of {}", "waiting for approval"),
    "hook": ("running the hook {}", "running hooks"),
    "tool": ("running the tool {}", "running tools"),
    "other": ("", "the agent's own work, outside any model call, wait, hook or tool"),
}
_ENDINGS = {
    "running": "The turn is still running.",
    "lost": "The turn never finished: its process died.",
    "paused": "The turn is paused.",
    "failed": "The turn failed.",
    "completed": "",
}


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
    yield from words.category_lines(split.by_category, width)
    yield []
    own = usage.get(turn.root) or Usage()
    yield from ([(text, "")] for text in flow(words.usage_parts(own), width))
    if launched := [each for each in with_launched([turn]) if each is not turn]:
        for each in launched:
            own.add(usage_by_span(each.spans).get(each.root) or Usage())
        parts = [f"with {words.count(len(launched), 'linked subagent')}: {words.tokens(own)}", words.cost(own)]
        yield from ([(text, "")] for text in flow(parts, width))


def headline(turn: Turn, split: Split | None = None) -> str:
    """A plain sentence that names the biggest cause. It holds names as they are, so escape it."""
    root = turn.root
    ending = _ENDINGS.get(root.outcome, f"The turn was {root.outcome}.")
    if not root.duration:
        return f"It took no measurable time. {ending}".rstrip()
    split = split or split_time(root, turn.spans)
    category, nanos = max(split.by_category.items(), key=lambda item: item[1])
    cause_names = _cause_names(turn)
    names: Counter[str] = Counter()
    for span, owned in split.by_span().items():
        if span.category == category:
            names[cause_names[span][:60]] += owned
    name, its_share = names.most_common(1)[0]
    named, general = _CAUSES.get(category, ("{category} {}", category))
    if not name or not named:
        cause = general
    elif len(names) == 1:
        cause = named.format(name, category=category)
    else:
        cause = f"{general}, {words.duration(its_share)} of it for {name}"
    return f"{words.duration(nanos)} of {words.duration(root.duration)} went to {cause}. {ending}".rstrip()


def _cause_names(turn: Turn) -> dict[Span | None, str]:
    names: dict[Span | None, str] = {}
    for span in turn.spans:
        takes_parents = span.type == UNTYPED or (not span.name and span.type.startswith("tool."))
        names[span] = names.get(span.parent, span.name) if takes_parents else span.name
    return names


def _identity(turn: Turn) -> list[str]:
    parts = [words.moment(turn.root.start), words.count(len(turn.spans), "span"), f"trace {safe(turn.trace_id)}"]
    if turn.invoker_ids:
        by = f" by {safe(turn.invoker.type)} {safe(turn.invoker.name)[:20]}".rstrip() if turn.invoker else ""
        parts.append(f"{invocation_kind(turn.root)} subagent, launched{by} in trace {safe(turn.invoker_ids[0][:8])}")
    elif session_id := turn.session_id:
        parts.append(f"session {safe(session_id)}")
    return parts

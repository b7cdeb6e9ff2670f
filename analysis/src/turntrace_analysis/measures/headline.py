"""The sentence that names a turn's biggest cause."""

from collections import Counter
from typing import TYPE_CHECKING

from turntrace_analysis.measures import words
from turntrace_analysis.measures.timing import Split, split_time
from turntrace_analysis.spans import UNTYPED, Span

if TYPE_CHECKING:
    from turntrace_analysis.turn import Turn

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


def headline(turn: "Turn", split: Split | None = None) -> str:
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


def _cause_names(turn: "Turn") -> dict[Span | None, str]:
    names: dict[Span | None, str] = {}
    for span in turn.spans:
        takes_parents = span.type == UNTYPED or (not span.name and span.type.startswith("tool."))
        names[span] = names.get(span.parent, span.name) if takes_parents else span.name
    return names

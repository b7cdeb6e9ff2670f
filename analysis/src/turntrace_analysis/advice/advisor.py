"""What a kind of finding declares. Advisors are found in the entry-point group `turntrace.advisors`."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from turntrace_analysis.spans import Span
from turntrace_analysis.turn import Turn


class Change(msgspec.Struct):
    """One fix, as it would have changed one turn. A turn's changes of one kind and name are replayed together."""

    name: str
    """The model, tool or hook to fix. If it is empty, the finding is named after its commonest `evidence`."""
    skip: dict[Span, int] = {}
    """For a span, the moment until which it takes no time. With its `end` it does not run, and costs nothing.
    An earlier moment drops its beginning, and a later one the wait that follows it too."""
    together: list[list[Span]] = []
    """Siblings, in order of start, that no longer wait for each other."""
    saves_usd: float = 0.0
    """Beyond the cost of the spans that do not run."""
    evidence: list[str] = []
    """Any words. They are counted over all turns, and given to the advisor's `message`."""


@dataclass(frozen=True)
class Advisor:
    kind: str
    changes: Callable[[Turn], Iterable[Change]]
    message: Callable[[str, Counter[str]], str | None]
    """From a name and its evidence: what to do, and on what assumption. `None` withdraws the finding."""
    saves_time: bool = True
    """False if the change has an effect on time that cannot be known."""
    remember: Callable[[Turn], Any] | None = None
    """For a turn in a session, a small value that can be pickled, or `None`."""
    changes_between: Callable[[Any, Any], Iterable[Change]] | None = None
    """Gets what was remembered of a turn and of the next in its session. Its changes can save only money."""

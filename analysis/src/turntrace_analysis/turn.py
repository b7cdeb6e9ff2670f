"""Turns, and the traces that hold them."""

from typing import Any

import msgspec

from turntrace_analysis.measures.as_dict import turn_as_dict
from turntrace_analysis.measures.causes import Without, checked
from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.measured_turn import MeasuredTurn
from turntrace_analysis.measures.notebook import waterfall
from turntrace_analysis.spans import Span


class Turn(MeasuredTurn):
    """An outermost interaction or agent, a linked subagent, or a root with a model call beneath it."""

    invoker: Span | None = None
    """For a linked subagent, the span that launched it, once `connect` has found it. The way back is its `launched`."""
    invoking_turn: Turn | None = None

    @property
    def summary(self) -> str:
        """A plain sentence that names the biggest cause. It holds names as they are, so escape it."""
        return headline(self)

    @property
    def is_whole(self) -> bool:
        """Whether it is a real turn that cannot be a part of another, whose other spans were not read."""
        root = self.root
        return not self.stray and not root.resumes and (root.type == "interaction" or not root.parent_id)

    def to_dict(self, children: bool = True, without: Without = None) -> dict[str, Any]:
        """The turn as `turntrace show --json` prints it or, without `children`, as `turntrace list --json` does."""
        return turn_as_dict(self, children, checked(without))

    def _repr_html_(self) -> str:
        return waterfall(self)

    def __repr__(self) -> str:
        return f"<turn {self.trace_id} {self.root!r}>"


class Trace(msgspec.Struct, eq=False):
    """One trace, or all those that a dialect's `group_by` joins."""

    trace_id: str
    spans: list[Span]
    """All of them, in a turn or not, each parent before its children."""
    turns: list[Turn]
    """Strays included."""
    cycles: list[Span]
    """Spans that were their own ancestors, and have been cut loose from their parents."""

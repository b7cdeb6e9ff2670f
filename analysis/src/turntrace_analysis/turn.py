"""Turns, and the traces that hold them."""

from functools import cached_property
from typing import Any

import msgspec
from turntrace_export.otlp import plain

from turntrace_analysis.measures.as_dict import turn_as_dict
from turntrace_analysis.measures.context import Within, unreported_in, within
from turntrace_analysis.measures.headline import headline
from turntrace_analysis.measures.model_time import split_model_time
from turntrace_analysis.measures.notebook import waterfall
from turntrace_analysis.measures.rows import Row, rows_of
from turntrace_analysis.measures.timing import Split, split_time
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.spans import Span

_LABEL = "turntrace.label."


class Turn:
    """An outermost interaction or agent, a linked subagent, or a root with a model call beneath it.

    Each figure is worked out once, when it is first asked for. Times are nanoseconds.
    """

    def __init__(self, trace_id: str, root: Span, spans: list[Span], stray: bool = False) -> None:
        self.trace_id = trace_id
        self.root = root
        self.spans = spans
        """The root and everything beneath it, each parent before its children."""
        self.stray = stray
        """Not a real turn, but a model call or tool outside any. Strays are shown only when there is nothing else."""
        self.invoker_ids = root.invoker_ids
        """For a linked subagent, the trace id and span id of what launched it."""
        self.invoker: Span | None = None
        """That span, once `connect` has found it. The way back is its `launched`."""
        self.invoking_turn: Turn | None = None

    @cached_property
    def split(self) -> Split:
        return split_time(self.root, self.spans)

    @cached_property
    def rows(self) -> list[Row]:
        """One for each of `spans`, in the same order. Every table is made of these."""
        return rows_of(self.spans, self.split)

    @property
    def usage(self) -> Usage:
        """Of all its model calls. Linked subagents are apart."""
        return self.rows[0].total_usage or Usage()

    @cached_property
    def usage_by_span(self) -> dict[Span, Usage]:
        """For each span with a model call in or beneath it, the sum of those."""
        return {row.span: row.total_usage for row in self.rows if row.total_usage is not None}

    @cached_property
    def model_time(self) -> dict[str, int]:
        """The model's time as `retry`, `first_token`, `generating` and `unsplit`."""
        return split_model_time(self.split)

    @cached_property
    def unreported(self) -> list[str]:
        """The categories for which its producer writes no spans, so that their time is not known to be zero."""
        return unreported_in(self.spans)

    @cached_property
    def within(self) -> Within | None:
        """The request that it ran in, if it took less than half of that."""
        return None if self.stray else within(self.root)

    @cached_property
    def summary(self) -> str:
        """A plain sentence that names the biggest cause. It holds names as they are, so escape it."""
        return headline(self)

    @cached_property
    def labels(self) -> dict[str, str]:
        attributes = self.root.attributes
        return {key.removeprefix(_LABEL): str(attributes[key]) for key in attributes if key.startswith(_LABEL)}

    @cached_property
    def session_id(self) -> str | None:
        for span in self.spans:
            if found := span.session_id or span.fact("session_id"):
                return str(found)
        resource = self.root.record.resource
        found = resource and plain(resource.attributes).get("session.id")
        return str(found) if found else None

    @property
    def is_whole(self) -> bool:
        """Whether it is a real turn that cannot be a part of another, whose other spans were not read."""
        root = self.root
        return not self.stray and not root.resumes and (root.type == "interaction" or not root.parent_id)

    def to_dict(self, children: bool = True) -> dict[str, Any]:
        """The turn as `turntrace show --json` prints it or, without `children`, as `turntrace list --json` does."""
        return turn_as_dict(self, children)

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

"""A turn's figures. Its sentence, its JSON and its drawing are made from these."""

from collections.abc import Sequence
from functools import cached_property

from turntrace_export.otlp import plain

from turntrace_analysis.measures.context import Within, unreported_in, within
from turntrace_analysis.measures.model_time import split_model_time
from turntrace_analysis.measures.rows import Row
from turntrace_analysis.measures.timing import Split, split_time
from turntrace_analysis.measures.usage import Usage, usage_in_tree
from turntrace_analysis.spans import Span

_LABEL = "turntrace.label."


class MeasuredTurn:
    """Each figure is worked out once, when it is first asked for. Times are nanoseconds."""

    def __init__(self, trace_id: str, root: Span, spans: list[Span], stray: bool = False) -> None:
        self.trace_id = trace_id
        self.root = root
        self.spans = spans
        """The root and everything beneath it, each parent before its children."""
        self.stray = stray
        """Not a real turn, but a model call or tool outside any. Strays are shown only when there is nothing else."""
        self.invoker_ids = root.invoker_ids
        """For a linked subagent, the trace id and span id of what launched it."""

    @cached_property
    def split(self) -> Split:
        return split_time(self.root, self.spans)

    @cached_property
    def rows(self) -> list[Row]:
        """One for each of `spans`, in the same order."""
        time, (own, totals) = self.split.own, self._usages
        return [Row(span, time.get(span, 0), own.get(span), totals.get(span)) for span in self.spans]

    @cached_property
    def _usages(self) -> tuple[dict[Span, Usage], dict[Span, Usage]]:
        return usage_in_tree(self.spans)

    @cached_property
    def usage(self) -> Usage:
        """Of all its model calls. Linked subagents are apart."""
        return self.usage_by_span.get(self.root) or Usage()

    @property
    def usage_by_call(self) -> dict[Span, Usage]:
        """For each span with a `call`, the usage of that alone."""
        return self._usages[0]

    @property
    def usage_by_span(self) -> dict[Span, Usage]:
        """For each span with a model call in or beneath it, the sum of those."""
        return self._usages[1]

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


def measure_together(turns: Sequence[MeasuredTurn]) -> None:
    """Works out one figure for all the turns before the next, which keeps its code in the processor's cache."""
    for figure in ("split", "usage", "model_time", "unreported"):
        for turn in turns:
            getattr(turn, figure)

"""Figures across turns, gathered one turn at a time."""

import math
from array import array
from collections import Counter, defaultdict

from turntrace_analysis.measures.timing import split_time
from turntrace_analysis.measures.usage import Usage, usage_by_span, usage_of_call
from turntrace_analysis.spans import CATEGORIES, Span
from turntrace_analysis.tree.dialects import BUILT_IN, agent_hosted_by
from turntrace_analysis.turn import Turn


class Group:
    """The spans of one tool, hook, model or subagent. Its usage is that of the model calls in or beneath them."""

    __slots__ = ("durations", "errors", "usage")

    def __init__(self) -> None:
        self.durations = array("d")
        self.errors = 0
        self.usage = Usage()

    def merge(self, other: "Group") -> None:
        self.durations += other.durations
        self.errors += other.errors
        self.usage.add(other.usage)

    def percentiles(self, *percents: int) -> list[float]:
        """By nearest rank, so each is a duration that really occurred."""
        ranked = sorted(self.durations)
        return [ranked[math.ceil(len(ranked) * percent / 100) - 1] if ranked else 0 for percent in percents]


class Totals:
    def __init__(self) -> None:
        self.turns = Group()
        """Those that someone waited for: linked subagents are left out."""
        self.linked_subagents = 0
        self.spans = 0
        self.usage = Usage()
        self.time: Counter[str] = Counter(dict.fromkeys(CATEGORIES, 0))
        self.tools: defaultdict[str, Group] = defaultdict(Group)
        self.hooks: defaultdict[str, Group] = defaultdict(Group)
        self.models: defaultdict[str, Group] = defaultdict(Group)
        self.subagents: defaultdict[str, Group] = defaultdict(Group)
        self.custom_types: defaultdict[str, Group] = defaultdict(Group)
        self._by_type = {"tool": self.tools, "hook": self.hooks, "subagent": self.subagents}

    def merge(self, other: "Totals") -> None:
        self.turns.merge(other.turns)
        self.linked_subagents += other.linked_subagents
        self.spans += other.spans
        self.usage.add(other.usage)
        self.time.update(other.time)
        for table in ("tools", "hooks", "models", "subagents", "custom_types"):
            for name, group in getattr(other, table).items():
                getattr(self, table)[name].merge(group)

    def add(self, turn: Turn) -> None:
        """A stray adds to the tables and the usage, but it is no turn and has no share in the time."""
        root, by_type = turn.root, self._by_type
        usage = usage_by_span(turn.spans)
        self.spans += len(turn.spans)
        if root in usage:
            self.usage.add(usage[root])
        if turn.invoker_ids:
            self.linked_subagents += 1
        elif not turn.stray:
            self.turns.durations.append(root.duration)
            self.turns.errors += root.outcome == "failed"
        if not turn.stray:
            self.time.update(split_time(root, turn.spans).by_category)
        for span in turn.spans:
            if span.type in by_type:
                _add(by_type[span.type][span.name], span, usage.get(span))
            elif span.type not in BUILT_IN:
                _add(self.custom_types[span.type], span, usage.get(span))
        for span, beneath in usage.items():
            if hosted := agent_hosted_by(span):
                _add(self.subagents[hosted], span, beneath)
            if span.call:
                # A model call has others beneath it only where a framework runs its tools inside the request.
                own = usage_of_call(span.call, span.start) if beneath.calls > 1 else beneath
                _add(self.models[span.call.model or ""], span, own)


def _add(group: Group, span: Span, usage: Usage | None) -> None:
    group.durations.append(span.end - span.start)
    group.errors += span.outcome == "failed"
    if usage is not None:
        group.usage.add(usage)

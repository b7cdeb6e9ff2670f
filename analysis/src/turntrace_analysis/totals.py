"""Figures across turns, gathered one turn at a time."""

import math
from array import array
from collections import Counter, defaultdict

from turntrace_analysis.measures.model_time import MODEL_PARTS
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.spans import BUILT_IN, CATEGORIES, Span
from turntrace_analysis.turn import Turn


class Group:
    """The spans of one tool, hook, model or subagent. Its usage is that of the model calls in or beneath them."""

    __slots__ = ("durations", "errors", "usage")

    def __init__(self) -> None:
        self.durations = array("d")
        self.errors = 0
        self.usage = Usage()

    def add(self, span: Span, usage: Usage | None) -> None:
        self.durations.append(span.end - span.start)
        if span.has_failed:
            self.errors += 1
        if usage is not None:
            self.usage.add(usage)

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
        self.model_time: Counter[str] = Counter(dict.fromkeys(MODEL_PARTS, 0))
        self.unreported: Counter[str] = Counter()
        """For each category, how many turns and linked subagents do not report it."""
        self.usage_outside_turns = Usage()
        """A part of `usage`."""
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
        self.usage_outside_turns.add(other.usage_outside_turns)
        self.time.update(other.time)
        self.model_time.update(other.model_time)
        self.unreported.update(other.unreported)
        for table in ("tools", "hooks", "models", "subagents", "custom_types"):
            for name, group in getattr(other, table).items():
                getattr(self, table)[name].merge(group)

    def add(self, turn: Turn) -> None:
        """A stray adds to the tables and the usage, but it is no turn and has no share in the time."""
        root, by_type = turn.root, self._by_type
        self.spans += len(turn.spans)
        self.usage.add(turn.usage)
        if turn.stray:
            self.usage_outside_turns.add(turn.usage)
        else:
            _add_times(self.time, turn.split.by_category)
            _add_times(self.model_time, turn.model_time)
            _add_times(self.unreported, dict.fromkeys(turn.unreported, 1))
            if turn.invoker_ids:
                self.linked_subagents += 1
            else:
                self.turns.add(root, None)
        for row in turn.rows:
            span = row.span
            if span.type in by_type:
                by_type[span.type][span.name].add(span, row.total_usage)
            elif span.type not in BUILT_IN:
                self.custom_types[span.type].add(span, row.total_usage)
            if span.call and row.usage is not None:
                if not span.call.is_total:
                    self.models[span.call.model or ""].add(span, row.usage)
                elif span.call.is_reported:  # an agent's time is not the model's
                    self.models[span.call.model or ""].usage.add(row.usage)


def _add_times(totals: Counter[str], more: dict[str, int]) -> None:
    for name, amount in more.items():
        totals[name] += amount

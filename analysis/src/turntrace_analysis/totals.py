"""Figures across turns, gathered one turn at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from turntrace_analysis.failure_groups import FailureGroups
from turntrace_analysis.filters import EVERY_TURN, TIME_FORMATS, has_failure, values_of
from turntrace_analysis.groups import Group, ModelGroup, TurnGroup, cache_hit_rate
from turntrace_analysis.measures import notebook, words
from turntrace_analysis.measures.as_dict import milliseconds, usage_json
from turntrace_analysis.measures.causes import Without, checked, span_duration
from turntrace_analysis.measures.model_time import MODEL_PARTS
from turntrace_analysis.measures.usage import Usage
from turntrace_analysis.scanning import Census
from turntrace_analysis.spans import BUILT_IN, CATEGORIES
from turntrace_analysis.turn import Turn

TABLES = ("models", "tools", "hooks", "subagents", "custom_types")
_WENT_TO = {
    "model": "waiting for the model",
    "user": "waiting for people",
    "hook": "hooks",
    "tool": "tools",
    "other": "the agent's own work",
}


class Totals:
    def __init__(self, by: str | None = None, without: Without = None) -> None:
        self.by = by
        self.without = checked(without)
        self.turns = TurnGroup()
        """Its durations are of those that someone waited for: linked subagents are left out."""
        self.usage = self.turns.usage
        self.time = self.turns.time
        self.groups: defaultdict[str | None, TurnGroup] = defaultdict(TurnGroup)
        """By their value for the key `by`. A turn with several values is in several."""
        self.has_overlap = False
        self.linked_subagents = 0
        self.spans = 0
        self.model_time = dict.fromkeys(MODEL_PARTS, 0)
        self.unreported: Counter[str] = Counter()
        """For each category, how many turns and linked subagents do not report it."""
        self.usage_outside_turns = Usage()
        """A part of `usage`."""
        self.failures = FailureGroups()
        self.tools: defaultdict[str, Group] = defaultdict(Group)
        self.hooks: defaultdict[str, Group] = defaultdict(Group)
        self.models: defaultdict[str, ModelGroup] = defaultdict(ModelGroup)
        self.subagents: defaultdict[str, Group] = defaultdict(Group)
        self.custom_types: defaultdict[str, Group] = defaultdict(Group)
        self._by_type = {"tool": self.tools, "hook": self.hooks, "subagent": self.subagents}

    def merge(self, other: Totals) -> None:
        self.turns.merge(other.turns)
        self.has_overlap |= other.has_overlap
        self.linked_subagents += other.linked_subagents
        self.spans += other.spans
        self.usage_outside_turns.add(other.usage_outside_turns)
        for part, nanos in other.model_time.items():
            self.model_time[part] += nanos
        self.unreported.update(other.unreported)
        self.failures.merge(other.failures)
        for table in (*TABLES, "groups"):
            for name, group in getattr(other, table).items():
                getattr(self, table)[name].merge(group)

    def add(self, turn: Turn) -> None:
        """A stray adds to the tables and the usage, but it is no turn and has no share in the time."""
        self.spans += len(turn.spans)
        self.turns.add_turn(turn, self.without)
        if self.by is not None:
            values = values_of(turn, self.by)
            self.has_overlap |= len(values) > 1
            for value in values or [None]:
                self.groups[value].add_turn(turn, self.without)
        if turn.stray:
            self.usage_outside_turns.add(turn.usage)
        else:
            for part, nanos in turn.model_time.items():
                self.model_time[part] += nanos
            for category in turn.unreported:
                self.unreported[category] += 1
            if turn.invoker_ids:
                self.linked_subagents += 1
        self._add_spans(turn)

    def _add_spans(self, turn: Turn) -> None:
        by_type, without, usage_by_span = self._by_type, self.without, turn.usage_by_span
        # Most turns have no failure, and then no span need be asked for its own.
        may_have_failed = has_failure(turn)
        for span in turn.spans:
            if span.type in by_type:
                group = by_type[span.type][span.name]
            elif span.type in BUILT_IN:
                continue
            else:
                group = self.custom_types[span.type]
            duration = span_duration(span, without) if without else span.end - span.start
            group.add(duration, usage_by_span.get(span), may_have_failed and span.has_failed)
        for span, usage in reversed(turn.usage_by_call.items()):
            call = span.call
            if call is not None and (not call.is_total or call.is_reported):
                self.models[call.model or ""].add_call(span, call, usage, may_have_failed and span.has_failed)
        if may_have_failed:
            self.failures.add(turn)

    def ranked(self, table: str) -> list[tuple[str, Group]]:
        """One of `TABLES`, by total time."""
        return sorted(getattr(self, table).items(), key=lambda item: (-math.fsum(item[1].durations), item[0]))

    def ranked_groups(self) -> list[tuple[str | None, TurnGroup]]:
        """Days and hours are in order. Others are by cost, and then by time."""
        groups = sorted(self.groups.items(), key=lambda item: item[0] or "")
        if self.by in TIME_FORMATS:
            return groups
        return sorted(groups, key=lambda item: (-round(item[1].usage.cost_usd, 10), -item[1].time.total()))

    @property
    def summary(self) -> str:
        """A plain sentence. It holds names as they are, so escape it."""
        if self.groups:
            return self._biggest_group()
        if not self.time.total():
            return "No turn took any measurable time." if self.turns.durations else "There is no turn."
        category, nanos = max(self.turns.time_in_order.items(), key=lambda item: item[1])
        turns = words.count(len(self.turns.durations), "turn")
        if self.linked_subagents:
            turns += f" and {words.count(self.linked_subagents, 'linked subagent')}"
        share = f"{turns} took {words.duration(self.time.total())}, and {nanos / self.time.total():.0%} of that"
        if category == "other" and self.unreported:
            return f"{share} is not accounted for: {words.unreported(self.unreported_categories)}."
        return f"{share} went to {_WENT_TO.get(category, category)}."

    def _biggest_group(self) -> str:
        groups = self.ranked_groups()
        if self.usage.cost_usd:
            value, group = max(groups, key=lambda item: round(item[1].usage.cost_usd, 10))
            what = f"cost most: {words.cost(group.usage)} of {words.cost(self.usage)}"
        else:
            value, group = max(groups, key=lambda item: item[1].time.total())
            what = f"took longest: {words.duration(group.time.total())} of {words.duration(self.time.total())}"
        who = f"no {self.by}" if value is None else f"{self.by}={value[:60]}"
        return f"The turns with {who} {what}."

    @property
    def unreported_categories(self) -> list[str]:
        """Those that some turn does not report."""
        return [name for name in CATEGORIES if self.unreported[name]]

    def to_dict(self) -> dict[str, Any]:
        """What `turntrace stats --json` prints."""
        return {
            "summary": self.summary,
            **self.turns.to_dict(),
            "linked_subagents": self.linked_subagents,
            "spans": self.spans,
            "model_ms": {name: milliseconds(nanos) for name, nanos in self.model_time.items()},
            "unreported": self.unreported_categories,
            "usage_outside_turns": usage_json(self.usage_outside_turns),
            "cache_hit_rate": cache_hit_rate(self.usage),
            **{
                table: [{"name": name or None, **group.to_dict()} for name, group in self.ranked(table)]
                for table in TABLES
            },
            "failures": self.failures.to_list(),
            "by": self.by,
            "groups": [{"key": value, **group.to_dict()} for value, group in self.ranked_groups()],
        }

    def __repr__(self) -> str:
        return f"<stats: {self.summary}>"

    def _repr_html_(self) -> str:
        def row(name: str | None, group: Group) -> tuple[object, ...]:
            times = map(words.duration, group.percentiles(50, 95))
            cost = "" if group.usage.is_empty else words.cost(group.usage)
            return name or "(none)", len(group.durations), *times, group.errors, cost

        tables: list[tuple[str, Iterable[tuple[str | None, Group]]]] = [
            (self.by or "", self.ranked_groups() or [("turns", self.turns)]),
            *((table, self.ranked(table)) for table in TABLES),
        ]
        columns = "count", "p50", "p95", "errors", "cost"
        html = (notebook.table((title, *columns), [row(*each) for each in rows]) for title, rows in tables)
        return notebook.answer(self.summary, *html)


def stats(turns: Iterable[Turn], *, by: str | None = None, without: Without = None) -> Totals:
    """What `turntrace stats` says about these turns. It raises `InputError` if none has the key `by`."""
    totals = Totals(by, without)
    census = Census([] if by is None else [by])
    for turn in census.choose(turns, EVERY_TURN):
        totals.add(turn)
    census.check_keys()
    return totals

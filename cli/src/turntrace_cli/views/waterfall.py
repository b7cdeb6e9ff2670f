"""A turn's tree, with a bar for each row: solid where the time was its own, thin where it was only running."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from turntrace_analysis import FOREIGN, SCOPES, UNTYPED, WITHHELD, Span, Turn, Usage, split_time, walk, words

from turntrace_cli.views.folding import Row, rows_beneath
from turntrace_cli.views.terminal import Line, colour_of, fit, flow, safe, width_of

_DEEPEST_SPLIT = 10  # an agent's own split walks all that is beneath it
_DURATION_WIDTH = 9
_OUTCOME_STYLES = {"failed": "red", "lost": "red", "running": "cyan"}


class Waterfall:
    def __init__(self, turn: Turn, width: int, fold: bool) -> None:
        self.turn, self.usage, self.width = turn, turn.usage_by_span, width
        self.label_width = width - max(10, (width - 60) // 2 + 8) - _DURATION_WIDTH
        self.beneath = rows_beneath(turn, fold)
        self.is_folded = len(self.beneath) < len(turn.spans)
        self.owned: defaultdict[Span, list[tuple[int, int]]] = defaultdict(list)
        typed: dict[Span | None, Span] = {}
        self.agents_above: dict[Span | None, int] = {}
        for span in turn.spans:
            typed[span] = typed.get(span.parent, span) if span.type == UNTYPED else span
            self.agents_above[span] = self.agents_above.get(span.parent, 0) + (span.type in SCOPES)
        for start, end, span in turn.split.slices():
            self.owned[span].append((start, end))
            # A request's time is still its own while its HTTP call runs.
            if typed[span] is not span and span.category != "other":
                self.owned[typed[span]].append((start, end))
        self.errors_given: set[str] = set()
        self.has_withheld = False
        self.longest_label = self.longest_branch = 0

    @property
    def bar_width(self) -> int:
        return self.width - self.label_width - _DURATION_WIDTH

    def lines(self) -> list[Line]:
        """The bars get whatever room the labels leave."""
        lines = list(self._lines())
        if self.longest_label < self.label_width and self.longest_branch <= self.longest_label // 2:
            self.label_width = self.longest_label
            lines = list(self._lines())
        return lines

    def _lines(self) -> Iterator[Line]:
        self.errors_given.clear()
        pending: list[tuple[Row | Turn, str, str]] = [([self.turn.root], "", "")]
        while pending:
            row, branch, trunk = pending.pop()
            if isinstance(row, Turn):
                yield from self._linked(row, branch.replace("─", "┄"), trunk)
                continue
            below: list[Row | Turn] = [*self.beneath.get(row[0], ()), *row[0].launched] if len(row) == 1 else []
            aside = trunk + ("│  " if below else "   ")
            yield from self._single(row[0], branch, aside) if len(row) == 1 else self._folded(row, branch, aside)
            if len(trunk) > self.label_width // 2:  # a deep tree stops moving to the right
                trunk = "┆" + trunk[4:]
            for number, child in enumerate(reversed(below)):
                pending.append((child, trunk + ("├─ " if number else "└─ "), trunk + ("│  " if number else "   ")))

    def _single(self, span: Span, branch: str, aside: str) -> Iterator[Line]:
        covered = [span] if span in self.beneath else walk(span)
        usage = self.usage.get(span)
        notes = [decision_of(span)]
        more: list[str] = []
        if span is not self.turn.root and span.type in SCOPES:
            more = _agent_parts(span, usage, with_time=self.agents_above[span] <= _DEEPEST_SPLIT)
        elif span.call and usage and (usage.has_tokens or span.outcome == "completed"):
            notes.append(words.tokens(usage))
        if span.call and span.call.failed_attempts and span.outcome != "failed":
            notes.append(f"after {words.attempts(span.call.failed_attempts)}")
        if span.inferred:
            notes.append("inferred")
        if span.swept:
            notes.append("swept as abandoned")
        if span.outcome == "lost":
            notes.append("never finished")
        if len(covered) > 1:
            notes.append(f"+{words.count(len(covered) - 1, 'span')}")
        repeats_tool = span.type.startswith("tool.") and span.parent is not None and span.parent.name == span.name
        title = _title(span.type, "" if repeats_tool else span.name, span.category, _outcome(span))
        yield from self._row(branch, aside, title, notes, more, span.duration, self._bar([span], covered))
        yield from self._error_lines([span] if span in self.beneath else [span, *span.children], aside)

    def _error_lines(self, spans: list[Span], aside: str) -> Iterator[Line]:
        """The first error among the spans, unless it has been given already. A long one takes a few lines."""
        error = next(filter(None, (span.error for span in spans)), "")
        if error and error not in self.errors_given:
            self.errors_given.add(error)
            self.has_withheld |= WITHHELD in error
            for text in textwrap.wrap(safe(error), self.width - len(aside), max_lines=3, placeholder=" [cut]"):
                yield fit([(aside, "dim"), (text, "red")], self.width)

    def _folded(self, row: Row, branch: str, aside: str) -> Iterator[Line]:
        first, covered = row[0], walk(*row)
        types, names = {span.type for span in row}, {span.name for span in row}
        title = _title(
            first.type if len(types) == 1 else UNTYPED, first.name if len(names) == 1 else "", first.category
        )
        title.append((f" ×{len(row)}", "bold"))  # noqa: RUF001
        outcomes = Counter(outcome for outcome in map(_outcome, row) if outcome != "completed")
        title += [
            (f" {number} {outcome}", _OUTCOME_STYLES.get(outcome, "yellow")) for outcome, number in outcomes.items()
        ]
        usage = Usage()
        for span in row:
            usage.add(self.usage.get(span) or Usage())
        launched = sum(len(span.launched) for span in covered)
        notes = [
            f"{len(names)} names" if len(names) > 1 else "",
            "" if usage.is_empty else words.tokens(usage),
            "inferred" if first.inferred else "",
            f"+{words.count(len(covered) - len(row), 'span')}" if len(covered) > len(row) else "",
            words.count(launched, "linked subagent") if launched else "",
        ]
        yield from self._row(
            branch, aside, title, notes, [], sum(span.duration for span in row), self._bar(row, covered)
        )

    def _linked(self, turn: Turn, branch: str, trunk: str) -> Iterator[Line]:
        root = turn.root
        title = _title(root.type, root.name, root.category, root.outcome)
        more = _agent_parts(root, turn.usage_by_span.get(root))
        bar = self._bar([root], [])
        if root.end > self.turn.root.end:
            bar[-1] = ("→", "dim")
        yield from self._row(
            branch, trunk + "   ", title, [f"{invocation_kind(root)}, linked"], more, root.duration, bar
        )

    def _row(
        self, branch: str, aside: str, title: Line, notes: list[str], more: list[str], nanos: int, bar: Line
    ) -> Iterator[Line]:
        label: Line = [(branch, "dim"), *title]
        notes = [safe(note) for note in notes if note]
        inline = ("  " * bool(notes) + " · ".join(notes), "dim")
        if width_of([*label, inline]) <= self.label_width:
            label.append(inline)
        else:
            more = notes + more
        if width_of(label) > self.label_width and len(title) > 2:  # cut the name, never the outcome
            room = self.label_width - width_of(title[2:])
            label = [*fit(label[:3], max(room, 8)), *title[2:]]
        self.longest_label = max(self.longest_label, width_of(label))
        self.longest_branch = max(self.longest_branch, len(branch))
        yield [*fit(label, self.label_width), (f"{words.duration(nanos):>8} ", ""), *bar]
        for text in flow(more, self.width - len(aside)):
            yield fit([(aside + text, "dim")], self.width)

    def _bar(self, row: Row, covered: list[Span]) -> Line:
        root, width = self.turn.root, self.bar_width
        scale = width / (root.duration or 1)

        def columns(start: int, end: int) -> Iterator[tuple[int, float]]:
            left, right = (min(max((time - root.start) * scale, 0), width) for time in (start, end))
            first = min(int(left), width - 1)
            for column in range(first, max(first + 1, math.ceil(right))):
                if (overlap := min(right, column + 1) - max(left, column)) > 0 or column == first:
                    yield column, overlap

        running: defaultdict[int, float] = defaultdict(float)
        own: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for span in row:
            for column, share in columns(span.start, span.end):
                running[column] += share
        for span in covered:
            for start, end in self.owned.get(span, ()):
                for column, share in columns(start, end):
                    own[column][span.category] += round(share * 1e6)
        bar: Line = [(" ", "")] * width
        for column, share in running.items():
            if own[column].total() >= 0.5e6:
                bar[column] = "■", colour_of(own[column].most_common(1)[0][0])
            elif share >= 0.5 or len(row) > 1:
                bar[column] = "─", "dim"
        if all(text == " " for text, _ in bar):
            bar[max(running, key=running.__getitem__)] = "▏", colour_of(row[0].category)
        return bar


def decision_of(span: Span) -> str:
    """What a person or a hook decided, or nothing."""
    if span.type == "tool.blocked_on_user":
        return str(span.attributes.get("decision") or "")
    return "blocked the call" if span.type == "hook" and span.attributes.get("blocking") is True else ""


def invocation_kind(span: Span) -> str:
    kind = span.fact("invocation_kind")
    return "background" if kind in (None, "foreground") else safe(str(kind))


def _title(type: str, name: str, category: str, outcome: str = "completed") -> Line:
    is_foreign = type in FOREIGN
    is_container = type in ("interaction", "subagent", "tool")
    title = [
        (safe(type), "dim" if is_foreign else "bold" if is_container else colour_of(category)),
        (f" {safe(name)}".rstrip(), "dim" if is_foreign else ""),
    ]
    return title if outcome == "completed" else [*title, (f" {outcome}", _OUTCOME_STYLES.get(outcome, "yellow"))]


def _outcome(span: Span) -> str:
    return "failed" if span.outcome == "completed" and span.has_failed else span.outcome


def _agent_parts(span: Span, usage: Usage | None, with_time: bool = True) -> list[str]:
    ranked = sorted(split_time(span).by_category.items(), key=lambda item: -item[1]) if with_time else []
    times = [f"{safe(name)} {words.duration(nanos)}" for name, nanos in ranked[:2] if nanos > span.duration / 20]
    return [", ".join(times), *((words.tokens(usage), words.cost(usage)) if usage else ())]

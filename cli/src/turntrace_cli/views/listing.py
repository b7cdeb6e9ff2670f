"""What `list` prints: one line a turn."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
from turntrace_analysis import Turn, Without, duration_of, words
from turntrace_analysis.measures.causes import Cause, Causes, Spent, add_causes

from turntrace_cli.views.layout import paragraph
from turntrace_cli.views.terminal import Line, cells, fit, flow, safe

_MIN_ID = 8


class Cells(msgspec.Struct, gc=False):
    when: str
    took: str
    outcome: str
    """Empty for a turn that completed."""
    cause: str
    cost: str
    labels: tuple[str, ...]
    trace_id: str

    @classmethod
    def of(cls, turn: Turn, without: Without) -> Cells:
        """Texts that recur are interned, as a list can have a great many lines."""
        causes: Causes = defaultdict(Spent)
        add_causes(turn, without, causes)
        biggest = Cause(*max(causes, key=lambda cause: causes[cause].own, default=("interaction", "")))
        is_hidden = biggest.type in ("interaction", "subagent") and turn.unreported
        outcome = "" if turn.root.outcome == "completed" else turn.root.outcome
        usage = turn.usage
        return cls(
            words.moment(turn.root.start),
            sys.intern(words.duration(duration_of(turn, without))),
            f"linked {outcome}".rstrip() if turn.invoker_ids else outcome,
            sys.intern("not accounted for" if is_hidden else safe(str(biggest)[:60])),
            words.cost(usage) if usage.has_cost else "" if usage.is_empty else "unknown",
            tuple(sys.intern(safe(f"{key}={value}")) for key, value in turn.labels.items()),
            safe(turn.trace_id),
        )


def listing_lines(summary: str, rows: Sequence[Cells], id_width: int, width: int) -> Iterator[Line]:
    """What all turns share, such as the day or a label, is said once above them."""
    days = {row.when[:10] for row in rows}
    when = slice(11, 19) if len(days) == 1 else slice(5 if len({day[:4] for day in days}) == 1 else 0, 16)
    label_sets = {row.labels for row in rows}
    shared = set.intersection(*map(set, label_sets)) if len(rows) > 1 else set()
    labels = {each: " ".join(label for label in each if label not in shared) for each in label_sets}
    yield from paragraph(summary, "bold", width)
    if common := [*(days if len(days) == 1 else ()), *sorted(shared)]:
        yield from (fit([(text, "dim")], width) for text in flow([f"all below: {common[0]}", *common[1:]], width))
    yield []

    causes = {(row.outcome, row.cause) for row in rows}
    when_width, cost_width = when.stop - when.start, max(4, max(len(row.cost) for row in rows))
    label_width = max(len("labels"), *map(cells, labels.values())) if any(labels.values()) else 0
    room = width - when_width - 7 - cost_width - id_width - 8 - (2 if label_width else 0)
    cause_width = max(cells(f"{outcome}: {cause}" if outcome else cause) for outcome, cause in causes)
    cause_width = max(len("biggest cause"), min(cause_width, max(room - label_width, room // 2)))
    label_width = label_width and max(len("labels"), min(label_width, room - cause_width))

    cause_cells = {each: fit([(each[0] and f"{each[0]}: ", "red"), (each[1], "")], cause_width) for each in causes}
    label_cells = {each: _label_cell(text, label_width) for each, text in labels.items()}
    heading = f"{'when':<{when_width}}  {'took':>7}  {'biggest cause':<{cause_width}}  {'cost':>{cost_width}}  "
    yield [(f"{heading}{_label_cell('labels', label_width)}trace", "dim")]
    for row in rows:
        yield [
            (row.when[when], "dim"),
            (f"  {row.took:>7}  ", ""),
            *cause_cells[row.outcome, row.cause],
            (f"  {row.cost:>{cost_width}}  {label_cells[row.labels]}", ""),
            (row.trace_id[:id_width], "dim"),
        ]


def _label_cell(text: str, width: int) -> str:
    """A test's id or a path is told from the others by its end, so a single long label loses its middle."""
    if not width:
        return ""
    key, _, value = text.partition("=")
    if len(text) > width > len(key) + 4 and "=" not in value:
        text = f"{key}=…{value[len(key) + 2 - width :]}"
    return "".join(piece for piece, _ in fit([(text, "")], width)) + "  "


def unique_length(trace_ids: set[str]) -> int:
    """How many characters tell each of these ids from the others."""
    length = _MIN_ID
    for first, second in pairwise(sorted(trace_ids)):
        while first[:length] == second[:length]:
            length += 1
    return length

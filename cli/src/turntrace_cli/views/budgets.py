"""What `check --max` says of a budget."""

from collections.abc import Iterator
from typing import Any

from turntrace_analysis.comparison.budgets import Judgement
from turntrace_analysis.comparison.metrics import amount

from turntrace_cli.views.terminal import Line, cells, safe

MAX_TURNS = 10


def budget_lines(judgement: Judgement, width: int) -> Iterator[Line]:
    heading = ("ok: ", "green") if judgement.verdict == "within" else ("fault: ", "red")
    yield [heading, (safe(judgement.message), "")]
    metric = judgement.budget.metric
    has_figures = judgement.verdict == "over" and metric != "error_rate"
    for turn in judgement.turns[:MAX_TURNS]:
        figure = f"{amount(metric, getattr(turn, metric)):>9}" if has_figures else ""
        text, test = f"{figure}  trace {safe(turn.trace_id)}", safe(turn.test or "")
        if test and cells(f"{text}  {test}") > width:
            yield [(text, "dim")]
            text = " " * len(figure)
        yield [(f"{text}  ", "dim"), (test, "")]
    if hidden := judgement.turns[MAX_TURNS:]:
        yield [(f"  and {len(hidden)} more, which --json lists", "dim")]


def budget_json(judgement: Judgement) -> dict[str, Any]:
    """It has the keys of any other fault. The ids are those of the worst turn."""
    budget, turns = judgement.budget, judgement.turns
    return {
        "kind": "over_budget",
        "trace_id": turns[0].trace_id if turns else None,
        "span_id": turns[0].span_id if turns else None,
        "parent_span_id": None,
        "type": "budget",
        "name": budget.name,
        "message": judgement.message,
        "limit": budget.limit,
        "value": judgement.value,
        "turns": [
            {"trace_id": turn.trace_id, "test": turn.test, "value": getattr(turn, budget.metric)} for turn in turns
        ],
    }

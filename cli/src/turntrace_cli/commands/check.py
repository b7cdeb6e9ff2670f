import json
import sys
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import click
from turntrace_analysis import EVERY_TURN, Filter, InputError, Span, Without, words
from turntrace_analysis.comparison.budgets import Budget, Judgement
from turntrace_analysis.comparison.figures import Figures, add_linked
from turntrace_analysis.faults import FAULTS, Finding, findings
from turntrace_analysis.scanning import Scanned, scan_traces

from turntrace_cli import options
from turntrace_cli.reading import open_reader, warn
from turntrace_cli.views.budgets import budget_json, budget_lines
from turntrace_cli.views.terminal import Line, Terminal, safe


@click.command(epilog=options.PATHS_HELP)
@options.paths
@click.option(
    "--max",
    "limits",
    multiple=True,
    metavar="NAME=LIMIT",
    help="A budget: p50 or p95 (3s, 800ms); for each turn cost_usd, input_tokens, model_calls or tool_calls; "
    "or error_rate (2%). It can be repeated.",
)
@options.selection
@options.as_json
@options.colour
def command(
    paths: tuple[str, ...],
    limits: tuple[str, ...],
    wanted: Filter,
    without: Without,
    as_json: bool,
    colour: bool | None,
) -> None:
    """Exit 1 if a budget is broken, or a tree has a broken edge.

    A broken edge is a missing parent, a span that starts after its parent ended, an execution outside a tool, or a
    cycle of parents. Spans that were swept, lost or aborted, or are outside any turn, are listed but are no fault.
    A budget that cannot be judged does not pass.
    """
    budgets = [Budget.parse(text) for text in limits]
    reader = open_reader(paths)
    parts, census = scan_traces(reader, wanted, partial(_inspect, wanted == EVERY_TURN, bool(budgets), without))
    traces, spans = sum(part.traces for part in parts), sum(part.spans for part in parts)
    if not traces and not budgets:
        raise InputError(census.why_empty(reader, wanted))
    found = [each for part in parts for each in part.findings]
    found.sort(key=lambda each: (each[0], *each[1].values()))
    faults = [each for _, each in found if each["kind"] in FAULTS]
    notes = [each for _, each in found if each["kind"] not in FAULTS]
    judgements = _judge(budgets, parts, reader.first_damage)
    broken = [each for each in judgements if each.verdict != "within"]
    if budgets and not census.wanted:
        warn(census.why_empty(reader, wanted))

    if as_json:
        result = {"traces": traces, "spans": spans, "faults": faults + list(map(budget_json, broken)), "notes": notes}
        click.echo(json.dumps(result))
    else:
        terminal = Terminal(sys.stdout, colour)
        count = len(faults) + len(broken)
        verdict = words.count(count, "fault") if count else "No faults"
        summary = f"{verdict} in {words.count(spans, 'span')} of {words.count(traces, 'trace')}."
        lines: list[Line] = [[(summary, "red" if count else "green")]]
        lines += [line for each in judgements for line in budget_lines(each, terminal.width)]
        lines += [line for each in faults for line in _lines("fault", "red", each)]
        lines += [line for each in notes for line in _lines("note", "yellow", each)]
        terminal.write(lines)
    sys.exit(1 if faults or broken else 0)


@dataclass
class _Inspection:
    traces: int = 0
    spans: int = 0
    findings: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    """Each with its time."""
    turns: list[Figures] = field(default_factory=list)
    linked: list[Figures] = field(default_factory=list)


def _inspect(every_trace: bool, has_budgets: bool, without: Without, scanned: Scanned) -> _Inspection:
    result = _Inspection()
    for trace, turns in scanned:
        if turns or every_trace:
            result.traces += 1
            result.spans += len(trace.spans)
            result.findings += [(each.span.start, _describe(trace.trace_id, each)) for each in findings(trace)]
        if has_budgets:
            result.turns += [Figures.of(turn, without) for turn in turns if not turn.stray and not turn.invoker_ids]
            result.linked += [Figures.of(turn, without) for turn in trace.turns if turn.invoker_ids]
    return result


def _judge(budgets: list[Budget], parts: list[_Inspection], damage: str) -> list[Judgement]:
    turns = [turn for part in parts for turn in part.turns]
    add_linked(turns, (each for part in parts for each in part.linked))
    return [budget.judge(turns, damage) for budget in budgets]


def _describe(trace_id: str, finding: Finding) -> dict[str, Any]:
    kind, span = finding
    parent = span.parent
    problem = {
        "missing_parent": "names a parent that is missing from the trace",
        "late_start": parent
        and f"starts {words.duration(span.start - parent.end)} after its parent {_label(parent)} ended",
        "outside_tool": "is outside a tool, " + (f"under {_label(parent)}" if parent else "with no parent"),
        "parent_cycle": "is its own ancestor: its parents form a cycle",
        "swept": f"was swept as abandoned after {words.duration(span.duration)}",
        "lost": "was lost: it never finished",
        "aborted": "was aborted: it was interrupted, or never ended before its process did",
        "outside_turn": f"is outside any turn; {_how_to_join_a_turn(span)}",
    }[kind]
    return {
        "kind": kind,
        "trace_id": trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_id,
        "type": span.type,
        "name": span.name or span.record.name,
        "message": f"{_label(span)} {problem}",
    }


def _how_to_join_a_turn(span: Span) -> str:
    if span.dialect and span.dialect.name == "turntrace":
        return "work that crosses a queue needs parent= or attach()"
    return "its program made the call on the side, or did not pass on the trace's context"


def _label(span: Span) -> str:
    return f"{span.type} {span.name}".rstrip()


def _lines(heading: str, style: str, finding: dict[str, Any]) -> list[Line]:
    ids = f"trace {finding['trace_id']} span {finding['span_id']}"
    edge = f"parent {finding['parent_span_id']}" if heading == "fault" and finding["parent_span_id"] else ""
    return [[(f"{heading}: ", style), (safe(finding["message"]), "")], [("  " + safe(f"{ids} {edge}"), "dim")]]

import json
import sys
from collections.abc import Iterator
from typing import Any

import click
from turntrace_analysis import Span, Trace, words
from turntrace_analysis.faults import FAULTS, Finding, findings

from turntrace_cli import options
from turntrace_cli.reading import open_reader
from turntrace_cli.views.terminal import Line, Terminal, safe


@click.command(epilog=options.PATHS_HELP)
@options.paths
@options.as_json
@options.colour
def command(paths: tuple[str, ...], as_json: bool, colour: bool | None) -> None:
    """Find broken edges in the trees, and exit 1 if there are any.

    A fault is a missing parent, a span that starts after its parent ended, an execution outside a tool, or a cycle
    of parents. Spans that were swept, lost or aborted, or are outside any turn, are listed but are no fault.
    """
    reader = open_reader(paths)
    parts = reader.summarise(_inspect)
    traces, spans = sum(part[0] for part in parts), sum(part[1] for part in parts)
    found = [each for part in parts for each in part[2]]
    if not traces:
        raise reader.nothing_found()
    found.sort(key=lambda each: (each[0], *each[1].values()))
    faults = [each for _, each in found if each["kind"] in FAULTS]
    notes = [each for _, each in found if each["kind"] not in FAULTS]

    if as_json:
        click.echo(json.dumps({"traces": traces, "spans": spans, "faults": faults, "notes": notes}))
    else:
        lines = [line for each in notes for line in _lines("note", "yellow", each)]
        lines += [line for each in faults for line in _lines("fault", "red", each)]
        verdict = words.count(len(faults), "fault") if faults else "No faults"
        summary = f"{verdict} in {words.count(spans, 'span')} of {words.count(traces, 'trace')}."
        Terminal(sys.stdout, colour).write([*lines, [(summary, "red" if faults else "green")]])
    sys.exit(1 if faults else 0)


def _inspect(traces: Iterator[Trace]) -> tuple[int, int, list[tuple[int, dict[str, Any]]]]:
    """How many traces and spans there are, and each finding with its time."""
    count = spans = 0
    found = []
    for trace in traces:
        count += 1
        spans += len(trace.spans)
        found += [(each.span.start, _describe(trace.trace_id, each)) for each in findings(trace)]
    return count, spans, found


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

"""One flat row for each span. All figures come from these, so that no two commands can disagree."""

import msgspec

from turntrace_analysis.measures.timing import Split
from turntrace_analysis.measures.usage import Usage, usage_of
from turntrace_analysis.spans import Span


class Row(msgspec.Struct):
    """A span's figures. Its ids, type, name, category, outcome and times are those of `span`."""

    span: Span
    own: int
    """The nanoseconds of the turn that belong to this span. Over a turn, these add up to its duration."""
    usage: Usage | None = None
    """On the call only, so that a sum over rows is right."""
    total_usage: Usage | None = None
    """Of the calls in and beneath this span."""


def rows_of(spans: list[Span], split: Split) -> list[Row]:
    """`spans` are a turn's, each parent before its children."""
    own = split.own.get
    rows = []
    beneath: dict[Span | None, Usage] = {}
    for span in reversed(spans):
        usage, total = None, beneath.get(span)
        if span.call is not None:
            usage = usage_of(span.call, span.start, total is not None)
            if total is None:
                total = usage
            else:
                total.add(usage)
        if total is not None:
            if span.parent in beneath:
                beneath[span.parent].add(total)
            else:
                beneath[span.parent] = total.copy()
        rows.append(Row(span, own(span, 0), usage, total))
    rows.reverse()
    return rows

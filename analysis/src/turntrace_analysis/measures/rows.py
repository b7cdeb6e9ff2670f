"""One flat row for each span, with its share of the turn's time and usage."""

import msgspec

from turntrace_analysis.measures.usage import Usage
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

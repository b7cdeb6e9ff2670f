"""Which agent made which call."""

from operator import attrgetter

from turntrace_analysis.spans import SCOPES, Span, nearest_above
from turntrace_analysis.turn import Turn

CALLERS = SCOPES | {"tool", "hook"}


def calls_by_agent(turn: Turn, *types: str) -> list[list[Span]]:
    """The spans of these types in order of start, apart for each agent, tool or hook that made several."""
    spans = [span for span in turn.spans if span.type in types]
    if len(spans) < 2:
        return []
    callers = nearest_above(turn.spans, CALLERS)
    found: dict[Span | None, list[Span]] = {}
    for span in sorted(spans, key=attrgetter("start")):
        found.setdefault(callers[span], []).append(span)
    return list(found.values())

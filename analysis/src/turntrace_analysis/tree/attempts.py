"""A framework has one span for a model call, while a client's library may have one for each attempt."""

from bisect import bisect_left
from collections import defaultdict
from operator import attrgetter

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import Span
from turntrace_analysis.tree.ancestry import Ancestry
from turntrace_analysis.tree.clocks import ROUNDING_NS
from turntrace_analysis.tree.likeness import is_near, may_be_last_attempt, same_name, writer_key

_COMPARED = 64  # of the requests that start during another, how many can be its attempts
_BY_START = attrgetter("start")


def gather_attempts(draft: Draft) -> None:
    """Moves the attempts that stand beside their request beneath it, where they are read as one call."""
    requests = sorted((span for span in draft.spans if span.type == "llm_request"), key=_BY_START)
    if not any(span.outcome == "failed" for span in requests):
        return
    writers = {span: writer_key(span) for span in requests}
    if len(set(writers.values())) < 2:
        return
    tree = Ancestry(draft.spans)
    taken: set[Span] = set()
    for request in requests:
        first = bisect_left(requests, request.start - ROUNDING_NS, key=_BY_START)
        inside = defaultdict(list)
        for span in requests[first : first + _COMPARED]:
            is_inside = span.end <= request.end + ROUNDING_NS and span not in taken
            if is_inside and writers[span] != writers[request] and tree.may_be_twins(span, request):
                inside[writers[span]].append(span)
        for candidates in inside.values():
            attempts = _attempts_among(candidates, request)
            if attempts and request not in taken and not any(attempt.holds(request) for attempt in attempts):
                taken.update(attempts, [request])
                _adopt(draft, request, attempts, tree)


def _attempts_among(candidates: list[Span], request: Span) -> list[Span]:
    """Failures that follow one another from the request's start, and then the attempt that ends with it."""
    candidates = [span for span in candidates if same_name(span, request)]
    endings = [span for span in candidates if may_be_last_attempt(span, request)]
    if not endings:
        return []
    last = min(endings, key=lambda span: abs(request.end - span.end))
    failures: list[Span] = []
    for span in candidates:
        if span.outcome == "failed" and span is not last and span.end <= last.start:
            follows = span.start >= failures[-1].end if failures else is_near(span.start, request.start, request)
            if follows:
                failures.append(span)
    return [*failures, last] if failures else []


def _adopt(draft: Draft, request: Span, attempts: list[Span], tree: Ancestry) -> None:
    last = attempts[-1]
    if tree.stands_better(last, request) and not request.holds(last.parent):
        draft.move(request, last.parent)
    for attempt in attempts:
        draft.move(attempt, request)

"""Finds the attempts of a model call: HTTP requests beneath it, or requests that follow one that failed."""

from bisect import bisect_left
from collections import defaultdict
from operator import attrgetter

from turntrace_analysis.spans import AGENTS, OWNERS, UNTYPED, Span, nearest_above

_WORK = frozenset({"llm_request", "tool", "tool.blocked_on_user", *AGENTS})
_BY_START = attrgetter("start")


def find_retries(spans: list[Span]) -> None:
    has_failure = False
    for span in spans:
        if span.type == "llm_request":
            if span.outcome == "failed":
                has_failure = True
                if span.call and not span.call.is_reported:
                    span.call.was_refused = _is_http_error(failure_of(span))
            if span.children:
                note_attempts(span, _http_requests(span))
    if has_failure:
        _link_attempts(spans)


def note_attempts(request: Span, attempts: list[Span]) -> None:
    """Notes the failed ones among a request's attempts, which are in order of start, unless it has said so itself."""
    call = request.call
    failed = [(number, status) for number, attempt in enumerate(attempts[:-1]) if (status := failure_of(attempt))]
    if call is None or call.last_attempt_at is not None or not failed:
        return
    call.failed_attempts = tuple(status for _, status in failed)
    call.last_attempt_at = attempts[failed[-1][0] + 1].start


def failure_of(attempt: Span) -> str:
    """An HTTP status or an error's type, or nothing if the attempt did not fail."""
    attributes = attempt.attributes
    status = str(attributes.get("http.response.status_code") or attributes.get("http.status_code") or "")
    if _is_http_error(status):
        return status
    failure = attempt.failure
    return "" if failure is None else failure.http_status or failure.type or "error"


def _is_http_error(status: str) -> bool:
    return len(status) == 3 and status.isdigit() and status >= "400"


def _http_requests(request: Span) -> list[Span]:
    found, pending = [], list(request.children)
    for span in pending:
        if span.type == UNTYPED:
            attributes = span.attributes
            if "POST" in (attributes.get("http.request.method"), attributes.get("http.method")):
                found.append(span)
            else:
                pending += span.children
    found.sort(key=_BY_START)
    # A framework may post other things while its request is open.
    target = found and _target(max(found, key=attrgetter("duration")))
    return [span for span in found if _target(span) == target]


def _target(request: Span) -> object:
    attributes = request.attributes
    return attributes.get("url.full") or attributes.get("http.url") or attributes.get("server.address")


def _link_attempts(spans: list[Span]) -> None:
    """A failed request was retried if the next thing that its agent began is another request."""
    owners = nearest_above(spans, OWNERS)
    work = defaultdict(list)
    for span in sorted(spans, key=_BY_START):
        if span.type in _WORK:
            work[owners[span]].append(span)
    for steps in work.values():
        taken_until = 0
        for failed in sorted((step for step in steps if _is_failed_request(step)), key=attrgetter("end")):
            at = max(taken_until, bisect_left(steps, max(failed.end, failed.start + 1), key=_BY_START))
            if at < len(steps) and steps[at].type == "llm_request" and _repeats(steps[at], failed):
                failed.retried_at = steps[at].start
                taken_until = at + 1


def _repeats(request: Span, failed: Span) -> bool:
    """Another model can stand in for the one that failed, unless its job is another, or the agent had moved on."""
    if request.name == failed.name:
        return True
    if request.call and failed.call and request.call.is_embedding != failed.call.is_embedding:
        return False
    siblings = failed.parent.children if failed.parent else []
    at = bisect_left(siblings, failed.end, key=_BY_START)
    gap = request.start - failed.end
    return not any(step.end <= request.start and step.duration > gap / 2 for step in siblings[at : at + 1])


def _is_failed_request(span: Span) -> bool:
    return span.type == "llm_request" and span.outcome == "failed"

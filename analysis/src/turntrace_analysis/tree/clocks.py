"""Two machines' clocks differ, so a process's spans can stand outside the call that waited for them."""

from collections import Counter

from turntrace_analysis.spans import CLIENT_KINDS, CONSUMER_KINDS, SERVER_KINDS, Span

ROUNDING_NS = 2_000_000  # some producers keep only whole milliseconds
_FILLS = 0.9  # the share of a call's time from which work that took as long is taken to be what it waited for
_CALLS = frozenset({"llm_request", "tool", "tool.execution"})
_ENDED = frozenset({"completed", "failed"})


def align_clocks(spans: list[Span]) -> None:
    """Moves such spans, by as little as brings them inside. `spans` have parents first."""
    remote = {span for span in spans if span.parent and span.record.resource != span.parent.record.resource}
    remote_children = Counter(span.parent for span in remote)
    shifts: dict[Span | None, int] = {}
    for span in spans if remote else ():
        if span.parent and span in remote:
            shift = _skew(span, span.parent, is_only_one=remote_children[span.parent] == 1)
        else:
            shift = shifts.get(span.parent, 0)
        if shift:
            shifts[span] = shift
            _move(span, shift)


def _skew(span: Span, parent: Span, is_only_one: bool) -> int:
    if span.duration > parent.duration or parent.resumes or not {span.outcome, parent.outcome} <= _ENDED:
        return 0
    if span.start < parent.start - ROUNDING_NS:  # nothing begins before its cause
        return parent.start - span.start
    # Of several, the later ones may only have inherited the context of the call that opened a connection.
    if span.end > parent.end + ROUNDING_NS and is_only_one and _was_awaited(span, parent):
        return parent.end - span.end
    return 0


def _was_awaited(span: Span, parent: Span) -> bool:
    """Work from a queue, or in the background, does end after its parent."""
    if span.record.kind in CONSUMER_KINDS or span.background or span.says_background:
        return False
    is_call = parent.type in _CALLS or parent.record.kind in CLIENT_KINDS
    return is_call and (span.record.kind in SERVER_KINDS or span.duration >= _FILLS * parent.duration)


def _move(span: Span, shift: int) -> None:
    span.start += shift
    span.end += shift
    if call := span.call:
        call.first_token_at = call.first_token_at and call.first_token_at + shift
        call.last_attempt_at = call.last_attempt_at and call.last_attempt_at + shift

"""Inside the model's time: retries, the wait for the first token, and generating."""

from turntrace_analysis.measures.timing import Split
from turntrace_analysis.spans import Span

MODEL_PARTS = ("retry", "first_token", "generating", "unsplit")


def split_model_time(split: Split) -> dict[str, int]:
    """The parts add up to the split's time for the model."""
    parts = dict.fromkeys(MODEL_PARTS, 0)
    stretches = [stretch for stretch in split.path if stretch[2].category == "model"]
    if any([span.children for _, _, span in stretches]):  # noqa: C419 (a list is quicker here)
        stretches = [stretch for stretch in split.slices() if stretch[2].category == "model"]
    for start, end, span in stretches:
        add_model_time(parts, start, end, span)
    return parts


def add_model_time(parts: dict[str, int], start: int, end: int, owner: Span) -> None:
    """Shares out one stretch of time that a request owned, or a span beneath one."""
    request = owner if owner.type == "llm_request" else request_of(owner)
    call = request.call if request else None
    if request is None or call is None:
        parts["unsplit"] += end - start
        return
    if request.outcome == "failed":
        parts["retry"] += end - start
        return
    if call.last_attempt_at is not None:
        retried_until = min(max(call.last_attempt_at, start), end)
        parts["retry"] += retried_until - start
        start = retried_until
    first_token = first_token_at(request)
    if first_token is None:
        parts["unsplit"] += end - start
    else:
        first_token = min(max(first_token, start), end)
        parts["first_token"] += first_token - start
        parts["generating"] += end - first_token


def first_token_at(request: Span) -> int | None:
    call = request.call
    if call is None or call.first_token_at is None:
        return None
    if call.last_attempt_at is not None and call.first_token_at < call.last_attempt_at:
        return call.last_attempt_at + call.first_token_at - request.start  # it was counted from the last attempt
    return call.first_token_at


def request_of(span: Span | None) -> Span | None:
    while span is not None and span.type != "llm_request":
        span = span.parent
    return span

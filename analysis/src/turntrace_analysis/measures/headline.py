"""The sentence that names a turn's biggest cause."""

from collections import Counter

from turntrace_analysis.measures import words
from turntrace_analysis.measures.causes import Without, duration_of, time_of
from turntrace_analysis.measures.measured_turn import MeasuredTurn
from turntrace_analysis.measures.model_time import request_of
from turntrace_analysis.measures.rows import Row
from turntrace_analysis.spans import UNTYPED, Span

# For each category, the words for one named cause, and for the category as a whole.
_CAUSES = {
    "model": ("waiting for the model ({})", "waiting for the model"),
    "user": ("waiting for approval of {}", "waiting for approval"),
    "hook": ("running the hook {}", "running hooks"),
    "tool": ("running the tool {}", "running tools"),
    "other": ("", "the agent's own work, outside any model call, wait, hook or tool"),
}
_MOST = 0.75
_ENDINGS = {
    "running": "The turn is still running.",
    "lost": "The turn never finished: its process died.",
    "paused": "The turn is paused.",
    "failed": "The turn failed.",
    "completed": "",
}


def headline(turn: MeasuredTurn, without: Without = None) -> str:
    root, time, duration = turn.root, time_of(turn, without), duration_of(turn, without)
    ending = _ENDINGS.get(root.outcome, f"The turn was {root.outcome}.")
    if root.inferred and root.outcome == "completed" and root.parent and root.parent.outcome == "failed":
        # An exception in a tool does not pass through an inferred turn, but it does fail the span around it.
        ending = f"After its last answer, {root.parent.record.name[:60]} failed, perhaps in a tool."
    if duration < root.duration:
        ending = f"That leaves out {words.duration(root.duration - duration)} of waiting for people. {ending}"
    if not duration:
        return f"It took no measurable time. {ending}".rstrip()
    category, nanos = max(time.items(), key=lambda item: item[1])
    retry = turn.model_time["retry"]
    if category == "model" and retry >= max({**time, "model": nanos - retry}.values()):
        nanos, verdict = retry, f"went to {_retries(turn)}"
    elif category == "other" and (step := _step_with_most_of(turn, nanos)):
        nanos, verdict = step.own, f"went to the span {step.span.name[:60]}"
    elif category == "other" and turn.unreported:
        verdict = f"is not accounted for: {words.unreported(turn.unreported)}"
    elif category == "other" and root.partly_reported:
        verdict = f"is not accounted for: some {words.unreported(root.partly_reported)}"
    else:
        verdict = f"went to {_cause(turn, category)}"
    return f"{words.duration(nanos)} of {words.duration(duration)} {verdict}. {ending}".rstrip()


def _step_with_most_of(turn: MeasuredTurn, other: int) -> Row | None:
    """Another library's span, such as a retriever's, that explains the time outside the known categories."""
    steps = (row for row in turn.rows[1:] if row.span.type == UNTYPED and row.span.category == "other")
    return next((row for row in steps if row.own > other * _MOST and not row.span.children), None)


def _cause(turn: MeasuredTurn, category: str) -> str:
    cause_names = _cause_names(turn)
    owners = [row for row in turn.rows if row.own and row.span.category == category]
    names: Counter[str] = Counter()
    for row in owners:
        names[cause_names[row.span][:60]] += row.own
    name, its_share = names.most_common(1)[0]
    named, general = _CAUSES.get(category, ("{category} {}", category))
    if category == "user" and not name and not any(_is_in_tool(row.span) for row in owners):
        return "waiting for the person"
    if not name or not named:
        cause = general
    elif len(names) == 1:
        cause = named.format(name, category=category)
    else:
        cause = f"{general}, {words.duration(its_share)} of it for {name}"
    if any(row.span.inferred for row in owners):
        cause += " (inferred from the gap between two model calls)"
    return cause


def _is_in_tool(wait: Span) -> bool:
    return wait.parent is not None and (wait.parent.type == "tool" or wait.parent.category == "tool")


def _cause_names(turn: MeasuredTurn) -> dict[Span | None, str]:
    names: dict[Span | None, str] = {}
    for span in turn.spans:
        is_unnamed_part = not span.name and span.type.startswith("tool.") and _is_in_tool(span)
        names[span] = names.get(span.parent, span.name) if span.type == UNTYPED or is_unnamed_part else span.name
    return names


def _retries(turn: MeasuredTurn) -> str:
    owners = (row.span for row in turn.rows if row.own and row.span.category == "model")
    statuses: list[str] = []
    was_retried = False
    for request in dict.fromkeys(filter(None, map(request_of, owners))):
        attempts = request.call.failed_attempts if request.call else ()
        failure = request.failure
        statuses += attempts or ([failure.http_status or failure.type] if failure else ())
        was_retried |= bool(request.retried_at or (request.call and request.call.last_attempt_at) or len(attempts) > 1)
    what = "retries of the model call" if was_retried else "a model call that failed"
    return f"{what} ({words.attempts(statuses)})" if any(statuses) else what

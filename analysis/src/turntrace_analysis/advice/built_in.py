"""The built-in kinds of finding that save time. They use only what any other advisor can."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from turntrace_analysis.advice.advisor import Advisor, Change
from turntrace_analysis.advice.callers import calls_by_agent
from turntrace_analysis.failures import WITHHELD
from turntrace_analysis.measures import words
from turntrace_analysis.spans import SCOPES, UNTYPED, Span
from turntrace_analysis.turn import Turn

MIN_APPROVALS = 5

_ARGUMENTS = ("turntrace.fingerprint", "gen_ai.tool.call.arguments", "input.value", "ai.toolCall.args")
_APPROVED = frozenset({"proceed_once", "proceed_always", "accept", "approve", "approved", "allow"})
_REFUSED = frozenset({"cancel", "reject", "deny", "denied", "modify"})


def _retries(turn: Turn) -> Iterator[Change]:
    for span in turn.spans:
        if span.retried_at:
            yield Change(span.name, {span: span.retried_at}, evidence=[_status(span)])
        elif span.call and span.call.last_attempt_at:
            yield Change(span.name, {span: span.call.last_attempt_at}, evidence=list(span.call.failed_attempts))
        elif span.type == "tool" and len(span.children) > 1:
            for attempt, following in pairwise(step for step in span.children if step.type == "tool.execution"):
                if attempt.outcome == "failed" and following.start >= attempt.end:
                    yield Change(span.name, {attempt: following.start}, evidence=[_status(attempt)])


def _status(attempt: Span) -> str:
    failure = attempt.failure
    return (failure.http_status or failure.type) if failure else ""


def _retries_message(name: str, statuses: Counter[str]) -> str:
    causes = words.attempts(statuses.elements())
    remedy = "Raise the rate limit, or spread the calls" if "429" in statuses else "Remove the cause of the failures"
    return (
        f"Calls to {name or 'the model'} failed and were tried again{f' ({causes})' if causes else ''}. {remedy}. "
        "This assumes that every call then succeeds at once."
    )


def _serial_tools(turn: Turn) -> Iterator[Change]:
    for calls in calls_by_agent(turn, "llm_request", "tool"):
        answers: list[list[Span]] = []
        for call in calls:
            if call.type == "llm_request":
                answers.append([])
            elif answers and not call.inferred:
                answers[-1].append(call)
        for tools in answers:
            if len(tools) > 1:
                yield Change("", together=[[_with_wrappers(tool) for tool in tools]], evidence=[t.name for t in tools])


def _with_wrappers(span: Span) -> Span:
    """A framework may put a span of its own around each tool."""
    while span.parent and span.parent.type == UNTYPED and len(span.parent.children) == 1:
        span = span.parent
    return span


def _serial_tools_message(name: str, tools: Counter[str]) -> str:
    return (
        f"Tools that one answer asked for ran one after another ({name}). Run them together. "
        "This assumes that none needs another's result, and that they do not slow each other down."
    )


def _repeated_calls(turn: Turn) -> Iterator[Change]:
    for tools in calls_by_agent(turn, "tool"):
        for first, second in pairwise(tools):
            if first.name != second.name or first.outcome != "completed" or first.has_failed:
                continue
            arguments = _arguments(first)
            if arguments is not None and arguments == _arguments(second):
                yield Change(second.name, {second: second.end}, evidence=["repeat"])


def _arguments(tool: Span) -> object:
    attributes = tool.attributes
    found = next((attributes[key] for key in _ARGUMENTS if key in attributes), None)
    is_hidden = isinstance(found, str) and (WITHHELD in found or "REDACTED" in found)
    return None if is_hidden else found


def _repeated_calls_message(name: str, evidence: Counter[str]) -> str:
    return (
        f"The tool {name} was called again with the arguments that had just succeeded "
        f"({words.count(evidence.total(), 'time')}). Reuse the result. This assumes that it had not changed."
    )


def _approvals(turn: Turn) -> Iterator[Change]:
    for wait in turn.spans:
        if wait.type == "tool.blocked_on_user" and (tool := _tool_of(wait)):
            decision = str(wait.attributes.get("decision"))
            if decision in _REFUSED or tool.outcome == "denied":
                yield Change(tool.name, evidence=["refused"])
            elif decision in _APPROVED or (decision != "auto_approved" and _runs_after(tool, wait)):
                yield Change(tool.name, {wait: wait.end}, evidence=["approved"])
            elif decision != "auto_approved" and wait.outcome not in ("running", "paused"):
                yield Change(tool.name, evidence=["unanswered"])


def _tool_of(wait: Span) -> Span | None:
    span = wait.parent
    while span is not None and span.type != "tool" and span.type not in SCOPES:
        span = span.parent
    return span if span is not None and span.type == "tool" else None


def _runs_after(tool: Span, wait: Span) -> bool:
    return any(step.type == "tool.execution" and step.start > wait.start for step in tool.children)


def _approvals_message(name: str, answers: Counter[str]) -> str | None:
    if answers["approved"] < max(MIN_APPROVALS, answers.total()):
        return None
    return (
        f"The tool {name} was approved all {answers['approved']} times. Allow it without asking. "
        "This assumes that it is safe with any arguments."
    )


def _hooks(turn: Turn) -> Iterator[Change]:
    return (Change(span.name, {span: span.end}) for span in turn.spans if span.type == "hook")


def _hooks_message(name: str, evidence: Counter[str]) -> str:
    return (
        f"The agent waits for the hook {name or 'with no name'}. Make it quicker, run it less often, or run it in the "
        "background. This assumes that it then takes no time."
    )


retries = Advisor("retries", _retries, _retries_message)
serial_tools = Advisor("serial_tools", _serial_tools, _serial_tools_message)
repeated_calls = Advisor("repeated_calls", _repeated_calls, _repeated_calls_message)
approvals_always_granted = Advisor("approvals_always_granted", _approvals, _approvals_message)
slow_hook = Advisor("slow_hook", _hooks, _hooks_message)

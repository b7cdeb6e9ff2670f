"""Codex. It traces its every function, and the facts of one step stand on several spans, their events and its logs."""

import re
from typing import Any

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.dialects._steps import (
    EXIT_CODE,
    add_execution,
    beneath,
    count,
    events,
    fail,
    keep_steps,
    nanoseconds,
    own_spans,
)
from turntrace_analysis.draft import Draft, Log
from turntrace_analysis.spans import SCOPES, Span, nearest_above

_STEPS = SCOPES | {"llm_request", "tool"}
_EXITED = re.compile(r"^Process exited with code (\d{1,3})$", re.MULTILINE)


def _safe_facts(name: str, attributes: dict[str, Any], text: str) -> dict[str, Any]:
    if name == "codex.tool_result":
        header, separator, _ = str(attributes.get("output")).partition("\nOutput:")
        if separator and (exited := _EXITED.search(header)):
            return {EXIT_CODE: int(exited[1])}
    return {}


def _revise(draft: Draft) -> None:
    owners = nearest_above(draft.spans, _STEPS)
    inside = beneath(owners)
    # A server may repeat its call ids, so a log record goes to the tool in which it was written.
    logs_of: dict[Span | None, dict[str, Log]] = {}
    for log in draft.logs:
        if span := draft.find(log.span_id):
            logs_of.setdefault(span if span.type == "tool" else owners[span], {})[log.name] = log

    spans = own_spans(draft, dialect)
    for span in spans:
        if span.type == "llm_request":
            _read_request(span, inside[span])
        elif span.type == "tool":
            _read_tool(draft, span, inside[span], logs_of.get(span, {}))
    for span in spans:
        if span.type == "tool" and (request := owners[span]) and request.type == "llm_request":
            draft.move(span, request.parent)  # it was started while the answer was still being read
    steps_of = beneath(nearest_above(draft.spans, SCOPES))
    for span in spans:
        if span.type == "interaction":
            _read_turn(span, steps_of[span], has_logs=bool(draft.logs))
            owner = owners[span]
            is_spawned = owner is not None and owner.dialect is dialect
            draft.retype(span, "subagent" if is_spawned else "interaction", "" if is_spawned else "codex")
    keep_steps(draft, dialect)
    launchers = nearest_above(draft.spans, SCOPES)
    for agent in spans:
        if agent.type == "subagent" and agent.parent and (launcher := launchers[agent]):  # it is never waited for here
            agent.invoker_ids, agent.session_id = (agent.trace_id, agent.parent_id), launcher.session_id
            draft.move(agent, None)


def _read_request(request: Span, inside: list[Span]) -> None:
    """Its span stays open until the tools that it asked for are done."""
    call = request.call
    assert call is not None
    for span in inside:
        if span.call:
            used, span.call = span.call, None
            call.input_tokens, call.output_tokens = used.input_tokens, used.output_tokens
            call.cache_read_tokens, call.cache_write_tokens = used.cache_read_tokens, used.cache_write_tokens
            call.reasoning_tokens = used.reasoning_tokens
    ends = [span.end for span in inside if span.record.name == "codex.sampling"]
    ends = ends or [span.end for span in inside if span.record.name == "handle_responses"]
    request.end = max(ends, default=request.end)

    attempts = events(inside, "codex.api_request")
    statuses = [count(attempt.get("http.response.status_code")) for _, attempt in attempts]
    if len(attempts) > 1:
        call.failed_attempts = tuple(str(status or "error") for status in statuses[:-1])
        call.last_attempt_at = attempts[-1][0] - nanoseconds(attempts[-1][1].get("duration_ms"))
    is_refused = bool(attempts) and not 200 <= (statuses[-1] or 0) < 300
    if is_refused and not call.is_reported:
        fail(request, {"http.response.status_code": statuses[-1]})
    elif request.parent and request is not _requests_in(request.parent)[-1]:
        request.outcome = "failed"  # the stream broke off, and it was tried again


def _requests_in(span: Span) -> list[Span]:
    return [child for child in span.children if child.type == "llm_request"]


def _read_tool(draft: Draft, tool: Span, inside: list[Span], logs: dict[str, Log]) -> None:
    for _, ready in events([tool], "codex.tool_result_ready"):
        tool.name = str(ready.get("tool_name") or tool.name)  # without its namespace
    hooks = [span for span in inside if span.type == "hook"]
    start, end = max((hook.end for hook in hooks if hook.name == "PreToolUse"), default=tool.start), tool.end
    results = events(inside, "codex.tool_result")
    for end, result in results:
        start = max(tool.start, end - nanoseconds(result.get("duration_ms")))
        if str(result.get("success")).lower() == "false":
            tool.outcome = "failed"

    decision = logs.get("codex.tool_decision")
    is_refused = decision is not None and decision.attributes.get("decision") in ("denied", "abort")
    if decision and str(decision.attributes.get("source")).lower() == "user":
        answer = {"decision": "reject" if is_refused else "accept"}
        draft.add("tool.blocked_on_user", tool.name, start, decision.time, like=tool, parent=tool, attributes=answer)
        start = decision.time
    if tool.attributes.get("aborted") is True:
        tool.outcome = "cancelled"
    elif is_refused or (hooks and not results):
        tool.outcome = "denied"
        return

    # A command is never run without a logged decision, so one that was cut off without it was still waiting.
    is_command = any(span.record.name == "unified_exec.open_session" for span in inside)
    if tool.name == "request_user_input" or (is_command and draft.logs and not decision and not results):
        draft.add("tool.blocked_on_user", tool.name, start, end, like=tool, parent=tool, outcome=tool.outcome)
    else:
        said = logs["codex.tool_result"].attributes if "codex.tool_result" in logs else {}
        add_execution(draft, tool, start, end, (said | _safe_facts("codex.tool_result", said, "")).get(EXIT_CODE))


def _read_turn(turn: Span, inside: list[Span], *, has_logs: bool) -> None:
    requests = [span for span in inside if span.type == "llm_request"]
    was_cut_off = any(span.type == "tool" and span.outcome == "cancelled" for span in inside)
    turn.unreported = () if has_logs else ("user",)
    turn.session_id = next(
        (span.attributes.get("conversation.id") for span in inside if span.record.name == "run_turn"), None
    )
    if requests and requests[-1].outcome == "failed":
        turn.outcome = "failed"
    elif not events([turn], "codex.turn_profile"):  # which is written only if the turn ran to its end
        if requests and requests[-1].call and not requests[-1].call.is_reported:
            turn.outcome = requests[-1].outcome = "cancelled"
        elif was_cut_off:
            turn.outcome = "cancelled"


dialect = Dialect(
    "codex",
    services=["codex*"],
    types_by_attribute={"codex.tool.phase": {"dispatch": "tool"}},
    types={
        "session_task.turn": "interaction",
        "try_run_sampling_request": "llm_request",
        "codex.hooks.command": "hook",
    },
    keys={
        "hook_event": ["hook.event_name"],
        "call_id": ["call_id"],
        "session_id": ["conversation.id"],
        "reasoning_tokens": ["codex.usage.reasoning_output_tokens"],
    },
    unreported=["user"],
    exact=True,
    revise=_revise,
    safe_facts=_safe_facts,
)

"""opencode. It traces its every function, and calls its model through the Vercel AI SDK, which has spans of its own."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.dialects._steps import (
    EXIT_CODE,
    NOTICEABLE_NS,
    add_execution,
    annotate,
    beneath,
    count,
    events,
    json_object,
    keep_steps,
    own_spans,
)
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import SCOPES, UNTYPED, Span, nearest_above

_SUBAGENT = "turntrace.fact.subagent"
_REFUSALS = ("PermissionRejectedError", "PermissionCorrectedError", "PermissionDeniedError")


def _safe_facts(name: str, attributes: dict[str, Any], text: str) -> dict[str, Any]:
    tool = attributes.get("ai.toolCall.name")
    if tool == "task":
        agent = json_object(attributes.get("ai.toolCall.args")).get("subagent_type")
        if isinstance(agent, str) and re.fullmatch(r"[\w./-]{1,64}", agent):
            return {_SUBAGENT: agent}
    elif tool == "bash":
        metadata = json_object(attributes.get("ai.toolCall.result")).get("metadata")
        if isinstance(metadata, dict) and (code := count(metadata.get("exit"))) is not None:
            return {EXIT_CODE: code}
    return {}


def _revise(draft: Draft) -> None:
    spans = own_spans(draft, dialect)
    for span in spans:
        if span.type == "llm_request":
            _end_with_answer(draft, span)
    facts = _merge_tools(draft, [span for span in spans if span.type == "tool"])
    inside = beneath(nearest_above(draft.spans, SCOPES | {"tool"}))
    for span in spans:
        if span.type == "tool":
            _read_tool(draft, span, inside[span], facts.get(span, {}))
    for span in spans:
        if span.type in SCOPES:
            _read_run(draft, span, inside[span])
    keep_steps(draft, dialect)


def _end_with_answer(draft: Draft, request: Span) -> None:
    """The SDK runs each tool inside the request, as soon as the model has asked for it."""
    tools = [child for child in request.children if child.type == "tool"]
    for tool in tools:
        draft.move(tool, request.parent)
    if tools:
        request.end = max(request.start, *(tool.start for tool in tools))


def _merge_tools(draft: Draft, tools: list[Span]) -> dict[Span, dict[str, Any]]:
    """opencode's span for a call holds its work, and the SDK's has the facts. Gives those for the span that stays."""
    own, of_sdk = defaultdict(list), []
    for tool in sorted(tools, key=lambda span: span.start):
        if tool.record.name == "Tool.execute":
            own[_call_of(tool)].append(tool)
        else:
            of_sdk.append(tool)
    facts = {}
    for tool in of_sdk:
        alike = own[_call_of(tool)]  # more than one, where a server repeats its ids
        begun = bisect_right(alike, tool.end, key=lambda span: span.start)
        twin = alike[begun - 1] if begun and alike[begun - 1].end >= tool.start else tool
        facts[twin] = tool.attributes | _safe_facts(tool.record.name, tool.attributes, "")
        if twin is not tool:
            draft.retype(tool, UNTYPED)
    return facts


def _call_of(tool: Span) -> str:
    return f"{tool.fact('session_id')} {tool.fact('call_id')} {tool.name}"


def _read_tool(draft: Draft, tool: Span, inside: list[Span], facts: dict[str, Any]) -> None:
    if any(error.get("exception.type") in _REFUSALS for _, error in events([tool], "exception")):
        tool.outcome = "denied"
    start = tool.start
    for span in inside:
        # Every call asks for permission. Where a rule answers, that takes no noticeable time.
        if span.record.name in ("Permission.ask", "Question.ask") and span.duration >= NOTICEABLE_NS:
            draft.retype(span, "tool.blocked_on_user", tool.name)
            if span.record.name == "Permission.ask":
                annotate(span, {"decision": "accept" if span.outcome == "completed" else "reject"})
            span.outcome, start = "completed", max(start, span.end)
    if tool.outcome == "denied":
        return
    execution = add_execution(draft, tool, start, tool.end, facts.get(EXIT_CODE))
    for run in inside:
        if run.type == "interaction":
            draft.retype(run, "subagent", str(facts.get(_SUBAGENT, "")))
            draft.move(run, execution)


def _read_run(draft: Draft, run: Span, inside: list[Span]) -> None:
    if run.type == "interaction":
        run.name = "opencode"
        caller = run.parent
        while caller is not None and caller.type == UNTYPED and caller.dialect is dialect:
            if caller.record.name == "SessionPrompt.prompt":
                run.start = min(run.start, caller.start)
            elif caller.record.name == "TaskTool.runTask":  # the tool call itself has not arrived
                draft.retype(run, "subagent", "")
            caller = caller.parent
    for span in inside:
        # This runs the plugins' hooks for an event, dozens of times a turn, and whether or not there are any.
        if span.record.name == "Plugin.trigger" and span.duration >= NOTICEABLE_NS and not span.children:
            draft.retype(span, "hook", "plugins")
    if not any(span.type == "llm_request" for span in inside):
        run.unreported = ("model", "hook")  # the SDK's spans are off unless a setting turns them on
    if run.outcome == "completed" and any(span.record.name == "SessionProcessor.halt" for span in inside):
        run.outcome = "failed"
    steps = [span for span in inside if span.type in ("llm_request", "tool")]
    if run.outcome == "completed" and steps and steps[-1].outcome == "denied":
        run.outcome = "cancelled"


dialect = Dialect(
    "opencode",
    services=["opencode"],
    types={
        "SessionPrompt.run": "interaction",
        "Tool.execute": "tool",
        "ai.streamText": UNTYPED,
        "ai.generateObject": UNTYPED,
    },
    keys={"call_id": ["tool.call_id"]},
    outcomes={"status.interrupted": {"true": "cancelled"}},
    unreported=["hook"],
    exact=True,
    revise=_revise,
    safe_facts=_safe_facts,
)

"""Gemini CLI. Usage, hooks and outcomes are only logged. Without its terminal interface, each step is a trace."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any

from turntrace_export.otlp import plain

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.dialects._steps import (
    EXIT_CODE,
    add_execution,
    count,
    events,
    fail,
    json_object,
    nanoseconds,
    own_spans,
)
from turntrace_analysis.draft import Draft, Log
from turntrace_analysis.spans import SCOPES, Span, nearest_above, walk

_ASKS_FOR_TOOLS = "turntrace.fact.asks_for_tools"
_BATCH = "schedule_tool_calls"
_BLOCKS = 2  # the exit code by which a hook refuses
_SLACK_NS = 1_000_000_000  # between a span's end and the log record that tells of it
_AGENT_OUTCOMES = {"GOAL": "completed", "ABORTED": "cancelled"}


def _safe_facts(name: str, attributes: dict[str, Any], text: str) -> dict[str, Any]:
    if name == "gemini_cli.tool_call":
        code = count(json_object(attributes.get("metadata")).get("exitCode"))
        return {} if code is None else {EXIT_CODE: code}
    if name == "gemini_cli.api_response" and '"functionCall":' in str(attributes.get("response_text")):
        return {_ASKS_FOR_TOOLS: True}
    return {}


def _facts(log: Log) -> dict[str, Any]:
    return log.attributes | _safe_facts(log.name, log.attributes, "")


def _revise(draft: Draft) -> None:
    logs = defaultdict(list)
    for log in draft.logs:
        logs[log.name.removeprefix("gemini_cli.")].append(log)
    spans = own_spans(draft, dialect)
    answers = _read_answers([span for span in spans if span.type == "llm_request"], logs["api_response"])
    for log in logs["api_error"]:
        if (request := draft.find(log.span_id)) and request.type == "llm_request":
            fail(request, {"http.response.status_code": count(log.attributes.get("status_code"))})
    for span in spans:
        if span.type in SCOPES:
            span.name = "gemini-cli" if span.type == "interaction" else ""  # a subagent's span has the main agent's
        if any(error.get("exception.type") == "AbortError" for _, error in events([span], "exception")):
            span.outcome = "cancelled"
    for log in logs["agent.start"] + logs["agent.finish"]:
        if (agent := draft.find(log.span_id)) and agent.type == "subagent":
            agent.name = str(log.attributes.get("agent_name") or "")
            if reason := log.attributes.get("terminate_reason"):
                agent.outcome = _AGENT_OUTCOMES.get(str(reason), "failed")
                if agent.outcome == "failed":
                    fail(agent, {"error.type": reason})

    hooks = [_add_hook(draft, log) for log in logs["hook_call"] if not _is_of_session(log)]
    _read_tools(draft, spans, logs["tool_call"])
    steps = _find_turns(draft, logs["user_prompt"], answers, {hook for hook in hooks if hook.parent is None})
    for turn, its_steps in steps.items():
        _end_turn(turn, its_steps, answers)
    for span in own_spans(draft, dialect):
        if span.type in SCOPES and draft.logs:
            span.unreported = ("user",)
        elif span.record.name in (_BATCH, "system_prompt"):
            draft.remove(span)


def _read_answers(requests: list[Span], responses: list[Log]) -> dict[Span, dict[str, Any]]:
    """A streamed answer is logged outside its request's span, so the two are matched by prompt, model and time."""
    times = [log.time for log in responses]
    answers, taken = {}, set()
    for request in requests:
        call, prompt = request.call, request.attributes.get("gen_ai.prompt.name")
        if call is None or request.outcome != "completed":
            continue
        near = range(bisect_left(times, request.end - _SLACK_NS), bisect_right(times, request.end + _SLACK_NS))
        fitting = [at for at in near if at not in taken and responses[at].attributes.get("prompt_id") == prompt]
        if not fitting:
            continue
        best = min(fitting, key=lambda at: abs(times[at] - request.end) + abs(_start(responses[at]) - request.start))
        taken.add(best)
        said = answers[request] = _facts(responses[best])
        given, output = count(said.get("input_token_count")), count(said.get("output_token_count"))
        call.reasoning_tokens = count(said.get("thoughts_token_count"))
        call.cache_read_tokens = count(said.get("cached_content_token_count"))
        # Gemini's API counts thoughts apart from the output, and its own tools' prompts apart from the input.
        call.input_tokens = None if given is None else given + (count(said.get("tool_token_count")) or 0)
        call.output_tokens = None if output is None else output + (call.reasoning_tokens or 0)
    return answers


def _start(log: Log) -> int:
    return log.time - nanoseconds(log.attributes.get("duration_ms"))


def _is_of_session(hook: Log) -> bool:
    return hook.attributes.get("hook_event_name") in ("SessionStart", "SessionEnd")


def _add_hook(draft: Draft, log: Log) -> Span:
    name = str(log.attributes.get("hook_event_name") or "")  # its `hook_name` is its command line
    hook = draft.add("hook", name, _start(log), log.time, like=log, parent=draft.find(log.span_id))
    code = count(log.attributes.get("exit_code"))
    if log.attributes.get("success") is False and code != _BLOCKS:
        fail(hook, {"process.exit.code": code})
    return hook


def _read_tools(draft: Draft, spans: list[Span], logs: list[Log]) -> None:
    """Each call is logged with its batch, with its time from the batch's start. Only those that ran have a span."""
    unmatched = defaultdict(list)
    for log in logs:
        unmatched[draft.find(log.span_id), str(log.attributes.get("function_name"))].append(log)
    for tool in spans:
        if tool.type != "tool":
            continue
        said = {}
        if tool.parent and (alike := unmatched[tool.parent, tool.name]):
            elapsed = tool.end - tool.parent.start
            log = min(alike, key=lambda each: abs(each.time - _start(each) - elapsed))
            alike.remove(log)
            said = _facts(log)
            _read_result(tool, log)
        inside = list(tool.children)
        end = min((span.start for span in inside if span.type == "hook"), default=tool.end)
        execution = add_execution(draft, tool, tool.start, end, said.get(EXIT_CODE))
        for span in inside:
            if span.type != "hook":
                draft.move(span, execution)
    for (batch, name), rest in unmatched.items():
        for log in rest if batch else ():
            _read_result(draft.add("tool", name, log.time, log.time, like=log, parent=batch), log)


def _read_result(tool: Span, log: Log) -> None:
    error_type = log.attributes.get("error_type")
    if log.attributes.get("decision") == "reject" or error_type == "policy_violation":
        tool.outcome = "denied"
    elif log.attributes.get("success") is False and error_type:
        fail(tool, {"error.type": error_type, "error": log.attributes.get("error")})
    elif log.attributes.get("success") is False:
        tool.outcome = "cancelled"


def _find_turns(
    draft: Draft, prompts: list[Log], answers: dict[Span, dict[str, Any]], loose_hooks: set[Span]
) -> dict[Span, list[Span]]:
    """Gives each turn with its steps, in order of start. A turn that has no span begins where its prompt was logged."""
    owners = nearest_above(draft.spans, SCOPES | {"tool"})
    spans = sorted(own_spans(draft, dialect), key=lambda span: span.start)
    prompts = [log for log in reversed(prompts) if not draft.find(log.span_id)]
    steps: dict[Span, list[Span]] = {}
    turn = None
    for span in spans:
        owner = owners[span]
        is_own = owner is not None and owner.dialect is dialect
        if span.type == "interaction":
            turn, steps[span] = span, []
        elif span.type not in ("llm_request", "tool", "hook") and span.record.name != _BATCH:
            continue
        elif is_own and owner in steps:
            steps[owner].append(span)
        elif not is_own:
            prompt = None
            while prompts and prompts[-1].time <= span.start + 1_000_000:
                prompt = prompts.pop()
            is_aside = str(answers.get(span, {}).get("role")).startswith("utility")
            if prompt or (not is_aside and span not in loose_hooks and _begins_turn(span, steps[turn] if turn else [])):
                start = min(span.start, prompt.time) if prompt else span.start
                turn = draft.add("interaction", "gemini-cli", start, span.end, like=span)
                steps[turn] = []
            if turn and not (is_aside and turn.record.name == "user_prompt"):
                if span.parent_id and span.parent is None:
                    turn.outcome = "lost"  # the span around this step has not ended
                steps[turn].append(span)
                if span.parent is None or span.parent.record.name != _BATCH:
                    draft.move(span, turn)
    for turn in [each for each in steps if not steps[each]]:  # a slash command
        del steps[turn]
        draft.remove(turn)
    return steps


def _begins_turn(step: Span, before: list[Span]) -> bool:
    """Where no prompt is logged, a turn begins with another process, or with a request for another prompt."""
    work = next((each for each in reversed(before) if each.type != "hook"), None)
    if work is None:
        return not before
    if _process(step) != _process(work):
        return True
    prompts = {each.attributes.get("gen_ai.prompt.name") for each in (step, work)}
    return step.type == work.type == "llm_request" and len(prompts) > 1


def _process(span: Span) -> Any:
    return plain(span.record.resource.attributes if span.record.resource else None).get("process.pid")


def _end_turn(turn: Span, steps: list[Span], answers: dict[Span, dict[str, Any]]) -> None:
    """A prompt's span ends when the first tools are done, so the last step tells when and how the turn ended."""
    turn.end = max(span.end for span in walk(turn))
    last = next((step for step in reversed(steps) if step.type in ("llm_request", "tool")), None)
    if turn.outcome != "completed":
        return
    if last is None:  # only hooks: log records can arrive before any span
        turn.outcome = "completed" if turn.record.name == "user_prompt" else "lost"
    elif last.type == "llm_request":
        turn.outcome = "lost" if answers.get(last, {}).get(_ASKS_FOR_TOOLS) else last.outcome
    else:
        turn.outcome = "cancelled" if last.outcome in ("denied", "cancelled") else "lost"


dialect = Dialect(
    "gemini-cli",
    scopes=["gemini-cli"],
    types={"user_prompt": "interaction", "llm_call": "llm_request", "tool_call": "tool", "agent_call": "subagent"},
    keys={"call_id": ["gen_ai.tool.call_id"]},
    group_by=["session.id"],
    exact=True,
    revise=_revise,
    safe_facts=_safe_facts,
)

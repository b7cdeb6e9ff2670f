"""Gemini CLI. Usage, hooks and outcomes are only logged. Without its terminal interface, each step is a trace."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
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
_ROUNDING_NS = 1_000_000  # log records have whole milliseconds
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

    for log in logs["hook_call"]:
        if log.attributes.get("hook_event_name") not in ("SessionStart", "SessionEnd"):
            _add_hook(draft, log)
    _read_tools(draft, spans, logs["tool_call"])
    asides = {request for request, said in answers.items() if str(said.get("role")).startswith("utility")}
    for turn, steps in _find_turns(draft, logs["user_prompt"], asides).items():
        _end_turn(turn, steps, answers)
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
        call, prompt = request.call, _prompt_id(request)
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


def _add_hook(draft: Draft, log: Log) -> None:
    name = str(log.attributes.get("hook_event_name") or "")  # its `hook_name` is its command line
    hook = draft.add("hook", name, _start(log), log.time, like=log, parent=draft.find(log.span_id))
    code = count(log.attributes.get("exit_code"))
    if log.attributes.get("success") is False and code != _BLOCKS:
        fail(hook, {"process.exit.code": code})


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


def _find_turns(draft: Draft, prompts: list[Log], asides: set[Span]) -> dict[Span, list[Span]]:
    """Gives each turn with its steps, in order of start. A step that is in no turn joins the latest, or begins one.

    `asides` are the requests that it makes for itself, as to choose a model or to sum up the session.
    """
    owners = nearest_above(draft.spans, SCOPES | {"tool"})
    waiting = deque(log for log in prompts if not draft.find(log.span_id))  # the prompts that have no span
    steps: dict[Span, list[Span]] = {}
    turn = None
    for span in sorted(own_spans(draft, dialect), key=lambda span: span.start):
        if span.type == "interaction":
            turn, steps[span] = span, []
        if span.type not in ("llm_request", "tool", "hook") and span.record.name != _BATCH:
            continue
        owner = owners[span]
        if owner and owner.dialect is dialect:
            if owner in steps:
                steps[owner].append(span)
            continue

        prompt = None
        while waiting and waiting[0].time <= span.start + _ROUNDING_NS:
            prompt = waiting.popleft()
        if prompt or _begins_turn(span, steps[turn] if turn else [], asides):
            start = min(span.start, prompt.time) if prompt else span.start
            turn = draft.add("interaction", "gemini-cli", start, span.end, like=span)
            steps[turn] = []
        if turn is None or (span in asides and turn.record.name == "user_prompt"):
            continue  # in the terminal interface, all that a turn waits for is beneath its span
        steps[turn].append(span)
        if span.parent_id and span.parent is None:
            turn.outcome = "lost"  # the span around this step has not ended
        if span.parent is None or span.parent.record.name != _BATCH:
            draft.move(span, turn)

    for slash_command in [each for each in steps if not steps[each]]:
        del steps[slash_command]
        draft.remove(slash_command)
    return steps


def _begins_turn(step: Span, before: list[Span], asides: set[Span]) -> bool:
    """Where no prompt is logged, a turn begins with another process, or with a request for another prompt."""
    if step.type == "hook" or step in asides:
        return False
    work = next((each for each in reversed(before) if each.type != "hook" and each not in asides), None)
    if work is None:
        return not before
    if _process(step) != _process(work):
        return True
    return step.type == work.type == "llm_request" and _prompt_id(step) != _prompt_id(work)


def _prompt_id(request: Span) -> Any:
    return request.attributes.get("gen_ai.prompt.name")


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

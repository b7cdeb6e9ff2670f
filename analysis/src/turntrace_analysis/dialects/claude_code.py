"""Claude Code. Its spans have our own types. Its hooks are only logged, and its subagents have no span."""

from collections import defaultdict

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.dialects._steps import NOTICEABLE_NS, count, events, nanoseconds, own_spans
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import CATEGORY_OF, Span


def _revise(draft: Draft) -> None:
    spans = own_spans(draft, dialect)
    logs = [log for log in draft.logs if log.dialect is dialect]
    if not any(span.type == "hook" for span in spans):  # detailed tracing has a span for each, beside the log record
        for log in logs:
            if log.name == "hook_execution_complete" and (parent := draft.find(log.span_id)):
                name = str(log.attributes.get("hook_name") or log.attributes.get("hook_event") or "")
                start = max(parent.start, log.time - nanoseconds(log.attributes.get("total_duration_ms")))
                draft.add("hook", name, start, log.time, like=log, parent=parent, attributes=log.attributes)

    agent_types = {
        str(log.attributes.get("agent_id")): log.attributes.get("agent_type")
        for log in logs
        if log.name == "subagent_completed"
    }
    for span in own_spans(draft, dialect):
        if span.type == "llm_request":
            _read_attempts(span)
        elif span.type == "tool.blocked_on_user":
            _read_decision(draft, span)
        elif span.type == "hook" and count(span.attributes.get("num_non_blocking_error")):
            span.outcome = "failed"
        elif span.type == "hook" and count(span.attributes.get("num_cancelled")):
            span.outcome = "cancelled"
    for span in own_spans(draft, dialect):
        if span.type in ("tool", "tool.execution"):
            for agent in _add_subagents(draft, span, agent_types):
                agent.unreported = () if logs else None
        elif span.type == "interaction":
            _read_ending(draft, span, has_logs=bool(logs))


def _read_ending(draft: Draft, turn: Span, *, has_logs: bool) -> None:
    """A turn that is interrupted does not say so, and the request that was cut off leaves no span."""
    steps = [step for step in turn.children if step.type in ("llm_request", "tool") and step.start < turn.end]
    turn.unreported = (*(() if steps else ("model",)), *(() if has_logs else ("hook",)))
    # After an HTTP 400 it tries again with fewer features, and keeps only the last attempt's span.
    if any(step.type == "llm_request" and step.failure and step.failure.http_status == "400" for step in steps):
        turn.partly_reported = ("model",)
    last = max(steps, key=lambda step: step.end, default=None)
    if last is None or last.type != "tool" or turn.outcome != "completed":
        return
    idle_since = max(step.end for step in turn.children if step.start < turn.end)
    if last.outcome in ("denied", "cancelled"):
        turn.outcome = "cancelled"
    elif has_logs and turn.end - idle_since > 5 * NOTICEABLE_NS:  # a tool's result is always sent to the model
        model = next((step.name for step in reversed(steps) if step.type == "llm_request"), "")
        request = draft.add("llm_request", model, idle_since, turn.end, like=turn, parent=turn, outcome="cancelled")
        request.inferred, turn.outcome = True, "cancelled"


def _read_attempts(request: Span) -> None:
    """Each attempt is an event, which does not say how the one before it failed."""
    attempts, call = events([request], "gen_ai.request.attempt"), request.call
    if call and len(attempts) > 1:
        call.failed_attempts = ("error",) * (len(attempts) - 1)
        call.last_attempt_at = attempts[-1][0]
        if (first_content_ms := request.fact("time_to_first_token_ms")) is not None:
            call.first_token_at = call.last_attempt_at + nanoseconds(first_content_ms)


def _read_decision(draft: Draft, wait: Span) -> None:
    """Every tool call has this span, also where a rule or a hook decided and nobody was asked."""
    attributes = wait.attributes
    if attributes.get("decision") == "reject" and wait.parent:
        wait.parent.outcome = "cancelled" if attributes.get("source") == "user_abort" else "denied"
    is_remembered = attributes.get("source") == "user_permanent" and wait.duration < NOTICEABLE_NS
    if is_remembered or attributes.get("source") in ("config", "hook"):
        draft.remove(wait)


def _add_subagents(draft: Draft, host: Span, agent_types: dict[str, object]) -> list[Span]:
    """A subagent's steps stand in the tool call that started it, and have an `agent_id` that the call lacks."""
    tool = host.parent if host.type == "tool.execution" and host.parent else host
    steps_by_agent = defaultdict(list)
    for step in host.children:
        if step.type in ("llm_request", "tool", "hook"):
            agent_id = step.attributes.get("agent_id")
            if agent_id and agent_id != tool.attributes.get("agent_id"):
                steps_by_agent[str(agent_id)].append(step)

    agents = []
    for agent_id, steps in steps_by_agent.items():
        requests = [step for step in steps if step.type == "llm_request"]
        source = str(requests[0].attributes.get("query_source_safe") or "") if requests else ""
        # The source is `agent.builtin.NAME`, or only `agent.custom` for one of the user's own.
        name = tool.attributes.get("subagent_type") or agent_types.get(agent_id) or source.rpartition(".")[2]
        start, end = steps[0].start, max(step.end for step in steps)
        agent = draft.add("subagent", str(name or agent_id), start, end, like=steps[0], parent=host)
        agent.session_id = tool.fact("session_id")
        if requests and requests[-1].outcome != "completed":
            agent.outcome = requests[-1].outcome
        elif requests and requests[-1].attributes.get("stop_reason") == "tool_use" and agent_id not in agent_types:
            agent.outcome = "lost" if end > host.end else host.outcome  # it had more to do
        for step in [*steps, *(each for each in host.children if each.type == "hook" and start < each.start < end)]:
            draft.move(step, agent)
        agents.append(agent)
    return agents


dialect = Dialect(
    "claude-code",
    scopes=["com.anthropic.claude_code*"],
    span_names=["claude_code.*"],
    types={f"claude_code.{name}": name for name in CATEGORY_OF},
    keys={"time_to_first_token_ms": ["first_content_ms", "ttft_ms"]},
    unreported=["hook"],
    exact=True,
    revise=_revise,
)

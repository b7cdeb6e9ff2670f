from tests.agents.shapes import SECRET, Capture, steps, times, tokens

USAGE = {"model": "claude-sonnet-4-5", "input_tokens": 1000, "cache_read_tokens": 200, "output_tokens": 50}


def begin(end):
    capture = Capture("claude-code", "com.anthropic.claude_code.tracing")
    return capture, capture.span(None, "claude_code.interaction", 0, end, {"user_prompt": SECRET, "session.id": "s"})


def tool(capture, parent, name, start, decided, end, source="config", decision="accept", **attributes):
    named = {"tool_name": name}
    span = capture.span(parent, "claude_code.tool", start, end, named | attributes)
    answer = {"decision": decision, "source": source}
    capture.span(span, "claude_code.tool.blocked_on_user", start, decided, named | answer)
    return capture.span(span, "claude_code.tool.execution", decided, end, named) if decision == "accept" else None


def hook(capture, parent, end, duration, **counts):
    said = {"hook_event": "PreToolUse", "hook_name": "PreToolUse:Bash", "total_duration_ms": str(duration)}
    capture.log(parent, "hook_execution_complete", end, said | counts)


def test_hooks_come_from_the_logs_and_are_unreported_without_them():
    capture, root = begin(5000)
    capture.span(root, "claude_code.llm_request", 0, 1000, USAGE)
    tool(capture, root, "Bash", 1700, 3700, 5000, source="user_temporary")
    assert capture.turns()[0].unreported == ["hook"]
    hook(capture, root, 1700, 700, num_non_blocking_error="1")
    (turn,) = capture.turns()
    assert times(turn) == {"model": 1000, "hook": 700, "user": 2000, "tool": 1300}
    assert "  hook PreToolUse:Bash 700 failed" in steps(turn)
    assert (turn.unreported, tokens(turn)) == ([], (1200, 200, 50))


def test_a_hook_that_has_a_span_and_a_log_record_counts_once():
    capture, root = begin(1000)
    capture.span(root, "claude_code.hook", 100, 800, {"hook_event": "PreToolUse", "hook_name": "PreToolUse:Bash"})
    hook(capture, root, 800, 700)
    assert steps(capture.turns()[0])[1:] == ["  hook PreToolUse:Bash 700"]


def test_a_refused_tool_is_denied_and_only_a_persons_decision_is_a_wait():
    capture, root = begin(3000)
    tool(capture, root, "Bash", 0, 2000, 2000, source="user_reject", decision="reject")
    tool(capture, root, "Read", 2000, 2500, 3000)
    (turn,) = capture.turns()
    assert "  tool Bash 2000 denied" in steps(turn)
    assert times(turn) == {"user": 2000, "tool": 500, "other": 500}


def test_attempts_before_the_last_are_retries():
    capture, root = begin(1500)
    attempts = [("gen_ai.request.attempt", time, {}) for time in (0, 900)]
    capture.span(root, "claude_code.llm_request", 0, 1500, USAGE | {"first_content_ms": 500}, events=attempts)
    model_ms = capture.turns()[0].to_dict()["model_ms"]
    assert model_ms == {"retry": 900, "first_token": 500, "generating": 100, "unsplit": 0}


def delegate(tool_end, stop_reason="end_turn"):
    capture, root = begin(tool_end)
    execution = tool(capture, root, "Agent", 0, 0, tool_end)
    own = {"agent_id": "a1", "query_source_safe": "agent.builtin.Explore"}
    tool(capture, execution, "Bash", 100, 100, 1000, agent_id="a1")
    capture.span(execution, "claude_code.llm_request", 1000, 3000, USAGE | own | {"stop_reason": stop_reason})
    return capture.turns()


def test_a_subagent_is_made_from_the_steps_that_have_its_id():
    (turn,) = delegate(tool_end=3000)
    assert steps(turn)[3:5] == ["      subagent Explore 2900", "        tool Bash 900"]


def test_a_subagent_that_outlives_its_tool_is_a_linked_turn():
    turn, linked = delegate(tool_end=20)
    assert (steps(linked)[0], linked.invoking_turn, tokens(linked)) == ("subagent Explore 2900", turn, (1200, 200, 50))


def test_a_background_subagent_that_had_more_to_do_is_lost():
    assert delegate(tool_end=20, stop_reason="tool_use")[1].root.outcome == "lost"


def test_a_request_that_was_interrupted_is_not_the_agents_own_work():
    capture, root = begin(9000)
    capture.log(root, "user_prompt", 0)
    assert capture.turns()[0].unreported == ["model"]
    capture.span(root, "claude_code.llm_request", 0, 1000, USAGE)
    tool(capture, root, "Bash", 1000, 1000, 2000)
    (turn,) = capture.turns()
    assert (turn.root.outcome, times(turn)) == ("cancelled", {"model": 8000, "tool": 1000})
    assert turn.root.children[-1].inferred


def test_attempts_that_leave_no_span_after_a_bad_request_are_not_the_agents_own_work():
    capture, root = begin(1300)
    capture.log(root, "user_prompt", 0)
    capture.span(root, "claude_code.llm_request", 1000, 1300, {"status_code": 400}, error="refused")
    assert "1.0 s of 1.3 s is not accounted for: some model calls are not reported" in capture.turns()[0].summary

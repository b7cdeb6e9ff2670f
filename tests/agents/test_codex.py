from tests.agents.shapes import SECRET, Capture, steps, times, tokens

USAGE = {
    "gen_ai.usage.input_tokens": 1200,
    "gen_ai.usage.cache_read.input_tokens": 200,
    "gen_ai.usage.output_tokens": 50,
}


def event(name, time, **attributes):
    return "event otel/src/events.rs:1", time, {"event.name": name, **attributes}


def turn_in(capture, parent, start, end, is_finished=True):
    """Gives the turn's span, and that of its loop. The request that starts a turn is answered at once."""
    request = capture.span(parent, "turn/start", start, start + 5)
    profile = [event("codex.turn_profile", end)] if is_finished else []
    root = capture.span(request, "session_task.turn", start, end, events=profile)
    return root, capture.span(root, "run_turn", start, end, {"conversation.id": "c1"})


def begin(end, **keywords):
    capture = Capture("codex_exec", "codex_exec")
    return capture, turn_in(capture, None, 0, end, **keywords)[1]


def sample(capture, loop, start, answered, end, statuses=(200,)):
    """One request, whose attempts take equal times. Gives the span under which its tools stand."""
    step = capture.span(loop, "run_sampling_request", start, end, {"model": "gpt-5"})
    attempt = capture.span(step, "try_run_sampling_request", start, end, {"model": "gpt-5"})
    capture.span(attempt, "codex.sampling", start, answered)
    each = (answered - start) // max(len(statuses), 1)
    answers = [
        event(
            "codex.api_request",
            start + each * number,
            duration_ms=str(each),
            **{"http.response.status_code": str(status)},
        )
        for number, status in enumerate(statuses, 1)
    ]
    capture.span(attempt, "stream_request", start, answered, events=answers)
    stream = capture.span(attempt, "receiving_stream", answered, end)
    if 200 in statuses:
        capture.span(stream, "handle_responses", answered, answered, USAGE)
    return stream


def tool(capture, stream, name, start, began, end):
    span = capture.span(stream, name, start, end, {"tool_name": name, "codex.tool.phase": "dispatch", "aborted": False})
    result = event("codex.tool_result", end, duration_ms=str(end - began), success="true")
    return capture.span(span, "dispatch_tool_call_with_state", start, end, events=[result])


def test_a_turn_is_found_among_the_spans_of_its_functions():
    capture, loop = begin(6000)
    capture.span(loop, "persist_rollout_items", 0, 300)
    capture.span(loop, "load_skills", 300, 301)
    dispatch = tool(capture, sample(capture, loop, 400, 1400, 5400), "exec_command", 1400, 2100, 5400)
    capture.span(dispatch, "codex.hooks.command", 1400, 2100, {"hook.event_name": "PreToolUse"})
    sample(capture, loop, 5400, 6000, 6000)
    assert capture.turns()[0].unreported == ["user"]

    capture.log(dispatch, "codex.tool_decision", 4100, {"decision": "approved", "source": "User"})
    capture.log(dispatch, "codex.tool_result", 5400, {"output": f"Process exited with code 3\nOutput:\n{SECRET}"})
    (turn,) = capture.turns()
    assert steps(turn) == [
        "interaction codex 6000",
        "  span persist_rollout_items 300",
        "  llm_request gpt-5 1000",
        "  tool exec_command 4000",
        "    hook PreToolUse 700",
        "    tool.blocked_on_user exec_command 2000",
        "    tool.execution exec_command 1300 failed",
        "  llm_request gpt-5 600",
    ]
    assert times(turn) == {"model": 1600, "user": 2000, "hook": 700, "tool": 1300, "other": 400}
    assert (tokens(turn), turn.unreported, turn.session_id) == ((2400, 400, 100), [], "c1")


def test_a_commands_own_output_cannot_set_its_exit_code():
    capture, loop = begin(2000)
    dispatch = tool(capture, sample(capture, loop, 0, 1000, 2000), "exec_command", 1000, 1000, 2000)
    capture.log(dispatch, "codex.tool_result", 2000, {"output": "Process running\nOutput:\nProcess exited with code 3"})
    assert steps(capture.turns()[0])[-1] == "    tool.execution exec_command 1000"


def test_failed_attempts_are_retries_and_a_last_one_fails_the_turn():
    capture, loop = begin(1200)
    sample(capture, loop, 0, 900, 900, statuses=(500, 500, 200))
    sample(capture, loop, 900, 1200, 1200, statuses=(400,))
    (turn,) = capture.turns()
    assert steps(turn) == ["interaction codex 1200 failed", "  llm_request gpt-5 900", "  llm_request gpt-5 300 failed"]
    assert turn.spans[1].call.failed_attempts == ("500", "500")


def test_an_interrupted_turn_is_cancelled():
    capture, loop = begin(500, is_finished=False)
    sample(capture, loop, 0, 500, 500, statuses=())
    assert steps(capture.turns()[0]) == ["interaction codex 500 cancelled", "  llm_request gpt-5 500 cancelled"]


def test_a_spawned_agent_is_a_linked_turn():
    capture, loop = begin(1000)
    dispatch = tool(capture, sample(capture, loop, 0, 500, 520), "spawn_agent", 500, 500, 520)
    sample(capture, turn_in(capture, dispatch, 510, 3000)[1], 600, 3000, 3000)
    turn, linked = capture.turns()
    assert (steps(linked)[0], linked.invoker.name) == ("subagent 2490", "spawn_agent")
    assert tokens(turn) == tokens(linked) == (1200, 200, 50)


def test_steps_whose_turn_never_arrived_are_one_lost_turn():
    capture = Capture("codex_exec", "codex_exec")
    root, loop = turn_in(capture, None, 0, 9000)
    sample(capture, loop, 0, 500, 500)
    sample(capture, loop, 600, 900, 900)
    capture.spans = [span for span in capture.spans if span not in (root, loop)]
    (turn,) = capture.turns()
    assert (steps(turn)[0], tokens(turn)) == ("interaction codex 900 lost", (2400, 400, 100))


def test_another_programs_spans_in_the_same_trace_stay():
    capture, loop = begin(2000)
    dispatch = tool(capture, sample(capture, loop, 0, 1000, 2000), "search", 1000, 1000, 2000)
    server = Capture("search-server", "database")
    server.spans = capture.spans
    server.span(dispatch, "SELECT", 1100, 1110)
    assert "    span SELECT 10" in steps(capture.turns()[0])

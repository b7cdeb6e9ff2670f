import json

from tests.agents.shapes import SECRET, Capture, steps, times, tokens


def begin():
    return Capture("gemini-cli", "gemini-cli", {"session.id": "s1", "process.pid": 7})


def prompt(capture, span, time):
    capture.log(span, "gemini_cli.user_prompt", time, {"prompt": SECRET})


def ask(capture, parent, start, end, prompt_id="p0", asks=False, status=200, role="main", given=1200):
    named = {"gen_ai.request.model": "gemini-2.5-pro", "gen_ai.prompt.name": prompt_id}
    span = capture.span(parent, "llm_call", start, end, named, error=None if status == 200 else SECRET)
    said = {"prompt_id": prompt_id, "duration_ms": end - start, "status_code": status, "role": role}
    if status != 200:
        return capture.log(span, "gemini_cli.api_error", end, said)
    usage = {"input_token_count": given, "cached_content_token_count": 200, "output_token_count": 50}
    answer = json.dumps({"functionCall" if asks else "text": SECRET})
    return capture.log(
        parent, "gemini_cli.api_response", end, said | usage | {"thoughts_token_count": 7, "response_text": answer}
    )


def tool(capture, parent, name, start, began, end, **result):
    """Gives the batch's span and the tool's. A tool that never began has none."""
    batch = capture.span(parent, "schedule_tool_calls", start, end)
    said = {"function_name": name, "function_args": SECRET, "duration_ms": end - start, "success": True}
    capture.log(batch, "gemini_cli.tool_call", end, said | result)
    return batch, began and capture.span(batch, "tool_call", began, end, {"gen_ai.tool.name": name})


def hook(capture, span, event, start, end):
    said = {"hook_event_name": event, "hook_name": SECRET, "duration_ms": end - start, "success": True}
    capture.log(span, "gemini_cli.hook_call", end, said)


def test_steps_in_traces_of_their_own_are_one_turn():
    capture = begin()
    hook(capture, None, "SessionStart", -300, 0)
    prompt(capture, None, 0)
    hook(capture, None, "BeforeAgent", 0, 100)
    ask(capture, None, 100, 1100, asks=True)
    batch, shell = tool(capture, None, "run_shell_command", 1100, 1800, 3600, metadata='{"exitCode": 3}')
    hook(capture, batch, "BeforeTool", 1100, 1800)
    hook(capture, shell, "AfterTool", 3300, 3600)
    ask(capture, None, 3600, 4200)
    (turn,) = capture.turns()
    assert steps(turn) == [
        "interaction gemini-cli 4200",
        "  hook BeforeAgent 100",
        "  llm_request gemini-2.5-pro 1000",
        "  hook BeforeTool 700",
        "  tool run_shell_command 1800",
        "    tool.execution run_shell_command 1500 failed",
        "    hook AfterTool 300",
        "  llm_request gemini-2.5-pro 600",
    ]
    assert times(turn) == {"model": 1600, "hook": 1100, "tool": 1500}
    assert (tokens(turn), turn.unreported, turn.session_id) == ((2400, 400, 114), ["user"], "s1")

    capture.logs.clear()
    (turn,) = capture.turns()
    assert (steps(turn)[0], turn.unreported, tokens(turn)[0]) == ("interaction gemini-cli 4100", ["user", "hook"], None)


def test_each_prompt_is_a_turn_and_a_failed_request_may_be_retried():
    capture = begin()
    prompt(capture, None, 0)
    ask(capture, None, 0, 300, status=429)
    ask(capture, None, 5000, 5600)
    prompt(capture, None, 9000)
    ask(capture, None, 9000, 9300, status=400)
    retried, refused = capture.turns()
    assert (times(retried), retried.root.outcome, refused.root.outcome) == ({"model": 5600}, "completed", "failed")
    assert "429" in retried.summary


def test_without_logs_another_prompt_id_begins_a_turn():
    capture = begin()
    ask(capture, None, 0, 300)
    ask(capture, None, 5000, 5600, prompt_id="p1")
    capture.logs.clear()
    assert [times(turn) for turn in capture.turns()] == [{"model": 300}, {"model": 600}]


def test_answers_that_end_together_each_get_their_own_usage():
    capture = begin()
    ask(capture, None, 0, 1000, given=3000)
    ask(capture, None, 800, 1001, given=300)
    assert [span.call.input_tokens for span in capture.turns()[0].spans if span.call] == [3000, 300]


def test_a_prompts_span_is_stretched_over_what_it_led_to():
    capture = begin()
    root = capture.span(None, "user_prompt", 0, 2000)
    prompt(capture, root, 0)
    ask(capture, root, 0, 1000, asks=True)
    tool(capture, root, "read_file", 1000, 1000, 2000)
    assert capture.turns()[0].root.outcome == "lost"
    ask(capture, capture.span(root, "system_prompt", 2000, 2600), 2000, 2600)
    ask(capture, None, 8000, 8100, prompt_id="summary", role="utility_summarizer")
    capture.span(None, "user_prompt", 9000, 9001)  # a slash command
    assert [steps(turn)[0] for turn in capture.turns() if not turn.stray] == ["interaction gemini-cli 2600"]


def test_a_refused_tool_is_denied_and_ends_the_turn():
    capture = begin()
    root = capture.span(None, "user_prompt", 0, 3000)
    ask(capture, root, 0, 1000, asks=True)
    tool(capture, root, "run_shell_command", 1000, None, 3000, success=False, decision="reject")
    (turn,) = capture.turns()
    assert (turn.root.outcome, steps(turn)[-1]) == ("cancelled", "  tool run_shell_command 0 denied")
    assert "own work" not in turn.summary


def test_a_subagent_has_its_logged_name_and_outcome():
    capture = begin()
    ask(capture, None, 0, 500, asks=True)
    agent = capture.span(tool(capture, None, "invoke_agent", 500, 500, 2500)[1], "agent_call", 500, 2500)
    ask(capture, agent, 500, 2500, prompt_id="a1#0")
    capture.log(agent, "gemini_cli.agent.finish", 2500, {"agent_name": "generalist", "terminate_reason": "MAX_TURNS"})
    ask(capture, None, 2500, 3000)
    (turn,) = capture.turns()
    assert "      subagent generalist 2000 failed" in steps(turn)
    assert times(turn) == {"model": 3000}


def test_a_request_that_it_makes_for_itself_begins_no_turn():
    capture = begin()
    prompt(capture, None, 0)
    ask(capture, None, 0, 500, prompt_id="compress-1", role="utility_compressor")
    ask(capture, None, 500, 1000)
    assert [times(turn) for turn in capture.turns()] == [{"model": 1000}]

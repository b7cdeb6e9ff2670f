from tests.agents.shapes import Capture, steps, times

SILENT = "hook runner returned no output without error detail"


def begin(end):
    capture = Capture("qwen-code", "qwen-code")
    return capture, capture.span(None, "qwen-code.interaction", 0, end)


def test_a_hook_that_prints_nothing_has_not_failed():
    capture, root = begin(1000)
    for start, error in (0, SILENT), (500, "timed out"):
        said = {"hook_event": "PreToolUse", "success": False, "error": error}
        capture.span(root, "qwen-code.hook", start, start + 500, said, error=error)
    assert steps(capture.turns()[0])[1:] == ["  hook PreToolUse 500", "  hook PreToolUse 500 failed"]


def test_a_tool_that_a_hook_blocks_is_denied():
    capture, root = begin(100)
    said = {"tool_name": "write_file", "tool.failure_kind": "pre_hook_blocked"}
    capture.span(root, "qwen-code.tool", 0, 100, said, error="Tool execution blocked by hook")
    assert steps(capture.turns()[0])[1] == "  tool write_file 100 denied"


def test_a_queued_tool_does_not_take_the_running_ones_time():
    capture, root = begin(1700)
    for start, end in (0, 1500), (1500, 1700):
        tool = capture.span(root, "qwen-code.tool", 0, end, {"tool_name": "run_shell_command"})
        capture.span(tool, "qwen-code.tool.execution", start, end)
    assert times(capture.turns()[0]) == {"tool": 1700}


def test_retries_are_named_by_their_status():
    capture, root = begin(3000)
    capture.span(root, "qwen-code.llm_request", 0, 300, {"error_status_code": 429}, error="API call failed")
    capture.span(root, "qwen-code.llm_request", 2500, 3000)
    (turn,) = capture.turns()
    assert times(turn) == {"model": 3000}
    assert "429" in turn.summary


def test_a_request_about_a_finished_tool_takes_none_of_the_turns_time():
    capture, root = begin(3000)
    tool = capture.span(root, "qwen-code.tool", 0, 1000, {"tool_name": "read_file"})
    capture.span(tool, "qwen-code.llm_request", 2500, 2900)
    (turn,) = capture.turns()
    assert (steps(turn)[-1], times(turn)) == ("  llm_request 400", {"tool": 1000, "other": 2000})


def test_an_interrupted_request_is_cancelled():
    capture, root = begin(1000)
    capture.span(root, "qwen-code.llm_request", 0, 1000, {"success": False, "failure_reason": "cancelled"})
    assert steps(capture.turns()[0])[1] == "  llm_request 1000 cancelled"


def test_time_that_may_be_a_hook_without_a_span_is_not_blamed_on_the_agent():
    capture, root = begin(3000)
    capture.span(root, "qwen-code.llm_request", 2500, 3000)
    assert capture.turns()[0].summary == "2.5 s of 3.0 s is not accounted for: some hooks are not reported."

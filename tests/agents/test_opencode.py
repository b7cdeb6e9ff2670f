import json

from tests.agents.shapes import SECRET, Capture, steps, times, tokens

USAGE = {"ai.usage.inputTokens": 1200, "ai.usage.cachedInputTokens": 200, "ai.usage.outputTokens": 50}


def prompt(capture, parent, start, end):
    return capture.span(capture.span(parent, "SessionPrompt.prompt", start, end), "SessionPrompt.run", start + 10, end)


def begin(end):
    capture = Capture("opencode", "opencode")
    return capture, prompt(capture, capture.span(None, "http.server POST", 0, end), 0, end)


def ask(capture, run, start, end, error=None):
    said = {"ai.model.id": "gpt-4.1", "ai.prompt": SECRET} | ({} if error else USAGE)
    outer = capture.span(run, "ai.streamText", start, end, said | {"ai.operationId": "ai.streamText"}, error=error)
    name = "ai.streamText.doStream"
    return capture.span(outer, name, start, end, said | {"ai.operationId": name}, error=error)


def tool(capture, run, request, name, start, end, arguments=None, metadata=None, **failure):
    """Gives opencode's own span for the call. The SDK's stands inside the request."""
    said = {
        "ai.operationId": "ai.toolCall",
        "ai.toolCall.name": name,
        "ai.toolCall.id": "call_1",
        "ai.toolCall.args": json.dumps({"prompt": SECRET, **(arguments or {})}),
        "ai.toolCall.result": json.dumps({"output": SECRET, "metadata": metadata}),
    }
    capture.span(request, "ai.toolCall", start, end, said, **failure)
    resolve = capture.span(run, "SessionTools.resolve", 10, 11)
    return capture.span(resolve, "Tool.execute", start, end, {"tool.name": name, "tool.call_id": "call_1"}, **failure)


def test_a_tool_that_runs_inside_the_request_is_not_the_models_time():
    capture, run = begin(5200)
    capture.span(run, "AISDK.hook", 10, 20)
    bash = tool(capture, run, ask(capture, run, 100, 4600), "bash", 1100, 4600, metadata={"exit": 3})
    capture.span(bash, "Permission.ask", 1100, 3100)
    ask(capture, run, 4600, 5200)
    (turn,) = capture.turns()
    assert steps(turn) == [
        "interaction opencode 5200",
        "  llm_request gpt-4.1 1000",
        "  tool bash 3500",
        "    tool.blocked_on_user bash 2000",
        "    tool.execution bash 1500 failed",
        "  llm_request gpt-4.1 600",
    ]
    assert times(turn) == {"model": 1600, "user": 2000, "tool": 1500, "other": 100}
    assert (tokens(turn), turn.unreported) == ((2400, 400, 100), ["hook"])


def test_a_refused_tool_is_denied():
    capture, run = begin(3000)
    refusal = {"error": "rejected", "events": [("exception", 3000, {"exception.type": "PermissionRejectedError"})]}
    bash = tool(capture, run, ask(capture, run, 100, 3000), "bash", 1000, 3000, **refusal)
    capture.span(bash, "Permission.ask", 1000, 3000, **refusal)
    (turn,) = capture.turns()
    assert steps(turn)[2:] == ["  tool bash 2000 denied", "    tool.blocked_on_user bash 2000"]
    assert turn.root.outcome == "cancelled"


def test_a_task_is_a_subagent_of_its_type():
    capture, run = begin(3000)
    task = tool(capture, run, ask(capture, run, 100, 3000), "task", 1000, 3000, {"subagent_type": "explore"})
    capture.span(task, "Permission.ask", 1000, 1001)
    ask(capture, prompt(capture, capture.span(task, "TaskTool.runTask", 1000, 3000), 1000, 3000), 1100, 3000)
    (turn,) = capture.turns()
    assert steps(turn)[3:5] == ["    tool.execution task 2000", "      subagent explore 1990"]
    assert (times(turn)["model"], tokens(turn)) == (2800, (2400, 400, 100))


def test_a_turn_that_halts_has_failed():
    capture, run = begin(500)
    ask(capture, run, 100, 400, error=SECRET)
    capture.span(run, "SessionProcessor.halt", 400, 401)
    assert capture.turns()[0].root.outcome == "failed"


def test_without_the_sdks_spans_the_model_is_unreported():
    capture, run = begin(3000)
    capture.span(run, "Tool.execute", 1000, 2000, {"tool.name": "bash"})
    (turn,) = capture.turns()
    assert (turn.unreported, tokens(turn)[0]) == (["model", "hook"], None)


def test_only_a_slow_call_of_the_plugins_is_a_hook():
    capture, run = begin(1000)
    capture.span(run, "Plugin.trigger", 100, 101)
    capture.span(run, "Plugin.trigger", 200, 900)
    assert steps(capture.turns()[0])[1:] == ["  hook plugins 700"]

"""Commands that send OTLP themselves."""

import json
import sys

from tests.run.project import needs_posix

# It stands for a program in any language: Python's -S keeps turntrace out of it.
SENDER = """
    import json, os, sys, urllib.request
    print(json.dumps([sys.argv[1:], os.environ.get("CLAUDE_CODE_ENABLE_TELEMETRY")]))
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner", "gen_ai.prompt": "my secret"}
    span = {
        "traceId": "1" * 32, "spanId": "2" * 16, "name": "invoke_agent planner",
        "startTimeUnixNano": str(10**18), "endTimeUnixNano": str(10**18 + 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    if endpoint := os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
        request = urllib.request.Request(endpoint + "/v1/traces", body, {"content-type": "application/json"})
        urllib.request.urlopen(request)
    sys.exit(3)
    """


def test_what_a_command_sends_is_recorded_without_content_labelled_and_printed(project):
    result = project.run("--listen", "--label", "env=ci", "python", "-S", project.write("sender.py", SENDER))
    assert result.returncode == 3 and "planner" in result.stderr
    (turn,) = project.turns()
    assert turn["labels"] == {"env": "ci"}
    assert not any("my secret" in file.read_text() for file in project.path.glob(".turntrace/*"))


def test_a_traced_python_process_beside_the_receiver_counts_once(project):
    project.run("--listen", "python", "-c", "from turns import turn; turn('mine')")
    assert project.tools() == ["mine"]


def test_an_endpoint_that_the_user_has_set_is_left_alone(project):
    look = "import os; print(os.environ['OTEL_EXPORTER_OTLP_ENDPOINT'])"
    result = project.run("--listen", "python", "-c", look, OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:9")
    assert result.stdout == "http://127.0.0.1:9\n" and "we will record nothing" in result.stderr


@needs_posix
def test_a_coding_agent_is_known_by_its_name_and_gets_its_variables_or_options(project):
    project.write("sender.py", SENDER)
    for name in ("claude", "codex"):
        project.write(f"bin/{name}", f'#!/bin/sh\nexec "{sys.executable}" -S sender.py "$@"', executable=True)
    environment = {"PATH": str(project.path / "bin"), "HOME": str(project.path)}

    claude = project.run("claude", "-p", "Hello", **environment)
    assert json.loads(claude.stdout) == [["-p", "Hello"], "1"] and "planner" in claude.stderr

    codex = project.run("codex", "exec", "Hello", **environment)
    *options, subcommand, prompt = json.loads(codex.stdout)[0]
    assert (subcommand, prompt) == ("exec", "Hello") and "http://127.0.0.1:" in options[1]
    assert "Nothing arrived from Codex" in codex.stderr

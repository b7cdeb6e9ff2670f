"""What `listen` says of data that holds no turn, and what it keeps of an agent's records."""

import math

import pytest
from turntrace_analysis import build_turns, load
from turntrace_cli.receiver.senders import EXPLAIN_AFTER_SECONDS, Senders
from turntrace_export.otlp import json_lines

from tests.agents import test_gemini_cli as gemini
from tests.agents.shapes import SECRET, Capture, tokens


def explained(capture):
    senders = Senders()
    senders.add(capture.spans, capture.logs, now=0)
    assert senders.explain(build_turns(capture.spans, capture.logs), now=1) == []
    messages = senders.explain([], now=EXPLAIN_AFTER_SECONDS)
    assert senders.explain([], now=math.inf) == []
    return " ".join(messages)


@pytest.mark.parametrize(
    ("service", "setting"),
    [
        ("claude-code", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1"),
        ("codex_exec", "trace_exporter"),
        ("shop", "OTEL_TRACES_EXPORTER=otlp"),
    ],
)
def test_log_records_without_spans_name_the_missing_setting(service, setting):
    capture = Capture(service, service)
    capture.log(None, "user_prompt", 0)
    assert "1 log record" in explained(capture) and setting in explained(capture)


@pytest.mark.parametrize(
    ("service", "span", "advice"),
    [("opencode", "SessionPrompt.run", '"openTelemetry": true'), ("shop", "GET /cart", "instrumentation")],
)
def test_spans_without_a_model_call_are_named(service, span, advice):
    capture = Capture(service, service)
    capture.span(None, span, 0, 100)
    assert span in explained(capture) and advice in explained(capture)


def test_an_agent_whose_log_records_are_missing_is_told_to_send_them():
    capture = Capture("claude-code", "com.anthropic.claude_code.tracing")
    root = capture.span(None, "claude_code.interaction", 0, 100)
    capture.span(root, "claude_code.llm_request", 0, 100)
    assert "OTEL_LOGS_EXPORTER=otlp" in explained(capture)
    capture.log(root, "user_prompt", 0)
    assert explained(capture) == ""


def test_metrics_alone_are_named():
    assert "metrics" in explained(Capture("shop", "shop"))


@pytest.mark.parametrize("options", [[], ["--capture-content"]])
def test_a_turn_is_printed_and_recorded_with_its_logs_and_content_only_if_asked(listen, options):
    capture, listener = gemini.begin(), listen(*options)
    gemini.prompt(capture, None, 0)
    gemini.ask(capture, None, 0, 1000, asks=True)
    gemini.tool(capture, None, "run_shell_command", 1000, 1000, 2000, metadata='{"exitCode": 3}')
    gemini.ask(capture, None, 2000, 3000)
    for path, records in ("/v1/traces", capture.spans), ("/v1/logs", capture.logs):
        for line in json_lines(records, 2**20):
            assert listener.post(line.data, path=path)[0] == 200
    listener.process.terminate()
    listener.process.wait(60)

    (turn,) = load(listener.folder)
    assert tokens(turn) == (2400, 400, 114)
    assert "2,400 in" in listener.printed and "exit code 3" in listener.printed
    assert any(SECRET.encode() in file.read_bytes() for file in listener.folder.iterdir()) == bool(options)

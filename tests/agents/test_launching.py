import json

import pytest
from turntrace_cli.coding_agents import recognise

URL = "http://127.0.0.1:9999"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("claude -p hello", "Claude Code"),
        ("/opt/bin/codex exec hello", "Codex"),
        (r"C:\npm\Gemini.CMD", "Gemini CLI"),
        ("npx -y @qwen-code/qwen-code@latest -p hello", "qwen-code"),
        ("pnpm dlx opencode-ai run hello", "opencode"),
        ("claude.py", None),
        ("python claude", None),
        ("npx eslint claude", None),
        ("npm install opencode-ai", None),
        ("", None),
    ],
)
def test_an_agent_is_recognised_by_the_program_that_starts(command, name):
    launch = recognise(command.split())
    assert (launch and launch.agent.name) == name


def test_options_go_straight_after_the_agent_and_before_its_own():
    command, _ = recognise(["npx", "-y", "@openai/codex", "exec", "--", "hello"]).sending_to(URL, {})
    assert command[:4] == ["npx", "-y", "@openai/codex", "-c"]
    assert command[-3:] == ["exec", "--", "hello"]
    assert f"{URL}/v1/traces" in command[4]


def test_the_settings_that_opencode_is_given_by_variable_are_kept():
    given = {"OPENCODE_CONFIG_CONTENT": '{"model": "a/b", "experimental": {"batch_tool": true}}'}
    _, variables = recognise(["opencode"]).sending_to(URL, given)
    assert json.loads(variables["OPENCODE_CONFIG_CONTENT"]) == {
        "model": "a/b",
        "experimental": {"batch_tool": True, "openTelemetry": True},
    }


@pytest.mark.parametrize(
    ("agent", "file", "text", "is_own"),
    [
        ("claude", ".claude/settings.json", '{"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://c:4318"}}', True),
        ("claude", "project/.claude/settings.local.json", '{"env": {"OTEL_LOGS_EXPORTER": "otlp"}}', False),
        ("codex", ".codex/config.toml", '[otel]\nexporter = { otlp-grpc = { endpoint = "http://c" } }', True),
        ("codex", ".codex/config.toml", '[otel.trace_exporter."otlp-http"]\nendpoint = "http://c"', True),
        ("codex", ".codex/config.toml", '[otel]\n# exporter = { otlp-http = {} }\nexporter = "none"', False),
        ("codex", ".codex/config.toml", '[otel]\nmetrics_exporter = { otlp-http = { endpoint = "http://c" } }', False),
        ("gemini", "project/.gemini/settings.json", '\ufeff{"telemetry": {"otlpEndpoint": "http://c"}}', True),
        ("gemini", ".gemini/settings.json", '{"telemetry": {"target": "gcp"}}', True),
        ("gemini", ".gemini/settings.json", '{"telemetry": {"target": "local", "otlpEndpoint": ""}}', False),
        ("qwen", ".qwen/settings.json", '{"telemetry": {"outfile": "telemetry.log"}}', True),
        ("qwen", ".qwen/settings.json", '{"telemetry": {\n  // "outfile": "telemetry.log"\n}}', False),
    ],
)
def test_a_destination_in_a_settings_file_is_the_users_own(home, agent, file, text, is_own):
    path = home / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    found = recognise([agent]).own_endpoint({"HOME": str(home)})
    assert found.endswith(path.name) if is_own else found is None


@pytest.mark.parametrize(
    ("command", "variables", "found"),
    [
        ("claude", {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://c"}, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
        ("gemini", {"GEMINI_TELEMETRY_TARGET": "gcp"}, "GEMINI_TELEMETRY_TARGET"),
        ("gemini", {"GEMINI_TELEMETRY_TARGET": "local"}, None),
        ("codex", {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://c"}, None),  # which it does not read
        ("codex -c otel.trace_exporter={otlp-http={}}", {}, "the option trace_exporter"),
        ("qwen --telemetry-otlp-endpoint=http://c", {}, "the option otlp-endpoint"),
    ],
)
def test_a_destination_in_a_variable_or_an_option_is_the_users_own(home, command, variables, found):
    assert recognise(command.split()).own_endpoint({"HOME": str(home), **variables}) == found

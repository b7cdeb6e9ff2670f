"""What each coding agent needs in order to send its traces and logs to an endpoint. No settings file is changed."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

Environment = Mapping[str, str]

_OTLP_ENDPOINTS = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT",
)
_PACKAGE_RUNNERS = {"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun"}
_RUNNER_WORDS = {"exec", "dlx", "x"}
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)


@dataclass(frozen=True)
class CodingAgent:
    name: str
    command: str
    package: str
    service_prefix: str
    """How the `service.name` that it sends begins."""
    variables: Callable[[str, Environment], dict[str, str]]
    """The variables to set, given the endpoint's base URL and the environment so far."""
    options: Callable[[str], list[str]] = lambda _url: []
    """The options to put straight after the program's name, given the endpoint's base URL."""
    endpoint_variables: tuple[str, ...] = ()
    """The variables by which a user sends its traces or logs elsewhere."""
    settings_files: Callable[[Environment], list[Path]] = lambda _environment: []
    endpoint_setting: re.Pattern[str] = field(default=re.compile(r"(?!)"))
    """What says the same in one of those files, or on the command line."""
    # The setting that is probably missing when other data arrives, but no spans, model calls or log records.
    needs_for_spans: str = ""
    needs_for_calls: str = ""
    needs_for_logs: str = ""


@dataclass(frozen=True)
class Launch:
    """A command line that starts a coding agent."""

    agent: CodingAgent
    command: Sequence[str]
    program_at: int

    def own_endpoint(self, environment: Environment) -> str | None:
        """The variable, option or file in which the user has chosen where the agent's telemetry goes, if any."""
        agent = self.agent
        for variable in agent.endpoint_variables:
            if environment.get(variable, "") not in ("", "local"):  # a `local` target is wherever we point it
                return variable
        for word in self.command[self.program_at + 1 :]:
            if found := agent.endpoint_setting.search(word):
                return f"the option {found['name']}"
        for path in agent.settings_files(environment):
            if found := agent.endpoint_setting.search(_settings_in(path)):
                return f"{found['name']} in {path}"
        return None

    def sending_to(self, url: str, environment: Environment) -> tuple[list[str], dict[str, str]]:
        """The command line, and the variables to add, that make the agent send OTLP/HTTP to this base URL."""
        after = self.program_at + 1
        command = [*self.command[:after], *self.agent.options(url), *self.command[after:]]
        return command, self.agent.variables(url, environment)


def recognise(command: Sequence[str]) -> Launch | None:
    """The coding agent that a command line starts, by itself or through `npx` and the like."""
    if not command:
        return None
    if _program(command[0]) not in _PACKAGE_RUNNERS:
        return next((Launch(agent, command, 0) for agent in AGENTS if _program(command[0]) == agent.command), None)
    for at, word in enumerate(command[1:], 1):
        if not word.startswith("-") and word not in _RUNNER_WORDS:
            package = re.sub(r"(?<=.)@.*", "", word)  # without its version
            return next((Launch(each, command, at) for each in AGENTS if package in (each.package, each.command)), None)
    return None


def _program(path: str) -> str:
    name = PureWindowsPath(path).name  # which splits at both kinds of slash
    return re.sub(r"\.(exe|cmd|bat|ps1)$", "", name.lower())


def _settings_in(path: Path) -> str:
    """A settings file's text without its comment lines. The agent itself reports a file that cannot be read."""
    try:
        return _COMMENT.sub("", path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError:
        return ""


def _folder(environment: Environment, variable: str, default: str) -> Path:
    return Path(environment.get(variable) or _home(environment) / default)


def _home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def _with_opencode_telemetry(environment: Environment) -> str:
    """opencode merges this variable's JSON over its settings files."""
    given = environment.get("OPENCODE_CONFIG_CONTENT") or "{}"
    try:
        settings = json.loads(given)
        settings.setdefault("experimental", {})["openTelemetry"] = True
    except ValueError, TypeError, AttributeError:
        return given  # what we cannot merge with, we must not replace
    return json.dumps(settings)


def _sending_at_once(environment: Environment) -> dict[str, str]:
    """For an agent that can exit without sending what it still holds. The delays are in milliseconds."""
    return {name: environment.get(name, "1") for name in ("OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY")}


def _codex_exporter(key: str, url: str) -> list[str]:
    return ["-c", f'otel.{key}={{otlp-http={{endpoint="{url}",protocol="binary"}}}}']


CLAUDE_CODE = CodingAgent(
    name="Claude Code",
    command="claude",
    package="@anthropic-ai/claude-code",
    service_prefix="claude-code",
    variables=lambda url, _: {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    },
    endpoint_variables=(*_OTLP_ENDPOINTS, "BETA_TRACING_ENDPOINT"),
    settings_files=lambda environment: [
        _folder(environment, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
        Path(".claude/settings.json"),
        Path(".claude/settings.local.json"),
        Path("/etc/claude-code/managed-settings.json"),
        Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
    ],
    endpoint_setting=re.compile(rf'"(?P<name>{"|".join(_OTLP_ENDPOINTS)})"\s*:\s*"[^"]'),
    needs_for_spans="CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 and OTEL_TRACES_EXPORTER=otlp",
    needs_for_logs="OTEL_LOGS_EXPORTER=otlp to report its hooks",
)

CODEX = CodingAgent(
    name="Codex",
    command="codex",
    package="@openai/codex",
    service_prefix="codex",
    variables=lambda _url, environment: _sending_at_once(environment),  # `codex exec`, when the turn fails
    options=lambda url: (
        _codex_exporter("trace_exporter", f"{url}/v1/traces") + _codex_exporter("exporter", f"{url}/v1/logs")
    ),
    settings_files=lambda environment: [
        _folder(environment, "CODEX_HOME", ".codex") / "config.toml",
        Path("/etc/codex/config.toml"),
    ],
    endpoint_setting=re.compile(r'\b(?P<name>(trace_)?exporter)\s*(\.|=\s*\{)\s*"?otlp-'),
    needs_for_spans="trace_exporter under [otel] in its config.toml",
    needs_for_logs="exporter under [otel] in its config.toml to report approvals",
)

# qwen-code began as a fork of Gemini CLI, and their telemetry settings still have the same shape.
_TELEMETRY_DESTINATION = re.compile(
    r'(^--telemetry-|")(?P<name>otlp(Traces|Logs)?Endpoint|otlp-endpoint|outfile|target(?="\s*:\s*"gcp))'
    r'("\s*:\s*"[^"]|=|$)'
)

GEMINI_CLI = CodingAgent(
    name="Gemini CLI",
    command="gemini",
    package="@google/gemini-cli",
    service_prefix="gemini-cli",
    variables=lambda url, _: {
        "GEMINI_TELEMETRY_ENABLED": "true",
        "GEMINI_TELEMETRY_OTLP_ENDPOINT": url,
        "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
    },
    endpoint_variables=(
        "GEMINI_TELEMETRY_OTLP_ENDPOINT",
        "GEMINI_TELEMETRY_OUTFILE",
        "GEMINI_TELEMETRY_TARGET",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
    ),
    settings_files=lambda environment: [
        _folder(environment, "GEMINI_CLI_HOME", "") / ".gemini/settings.json",
        Path(".gemini/settings.json"),
        Path(environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"),
        Path("/Library/Application Support/GeminiCli/settings.json"),
    ],
    endpoint_setting=_TELEMETRY_DESTINATION,
)

QWEN_CODE = CodingAgent(
    name="qwen-code",
    command="qwen",
    package="@qwen-code/qwen-code",
    service_prefix="qwen-code",
    variables=lambda url, _: {
        "QWEN_TELEMETRY_ENABLED": "true",
        "QWEN_TELEMETRY_OTLP_ENDPOINT": url,
        "QWEN_TELEMETRY_OTLP_PROTOCOL": "http",
    },
    endpoint_variables=(
        "QWEN_TELEMETRY_OTLP_ENDPOINT",
        "QWEN_TELEMETRY_OTLP_TRACES_ENDPOINT",
        "QWEN_TELEMETRY_OTLP_LOGS_ENDPOINT",
        "QWEN_TELEMETRY_OUTFILE",
        *_OTLP_ENDPOINTS,
    ),
    settings_files=lambda environment: [
        _folder(environment, "QWEN_HOME", ".qwen") / "settings.json",
        Path(".qwen/settings.json"),
        Path(environment.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or "/etc/qwen-code/settings.json"),
        Path("/Library/Application Support/QwenCode/settings.json"),
    ],
    endpoint_setting=_TELEMETRY_DESTINATION,
)

OPENCODE = CodingAgent(
    name="opencode",
    command="opencode",
    package="opencode-ai",
    service_prefix="opencode",
    variables=lambda url, environment: {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OPENCODE_CONFIG_CONTENT": _with_opencode_telemetry(environment),
        **_sending_at_once(environment),  # `opencode run`
    },
    endpoint_variables=("OTEL_EXPORTER_OTLP_ENDPOINT",),
    needs_for_calls='"experimental": {"openTelemetry": true} in its opencode.json',
)

AGENTS = (CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE, QWEN_CODE)

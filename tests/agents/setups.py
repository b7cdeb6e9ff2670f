"""How to run each coding agent headless against the scripted model, with its own calls home turned off.

Each function takes a fresh home folder, the model's URL and a prompt, writes the agent's settings, and gives the
command line and the variables. With `resume`, the prompt continues the last session.
"""

import json

TOOLS = {
    "claude": {
        "shell": lambda line: ("Bash", {"command": line}),
        "read": lambda path: ("Read", {"file_path": path}),
        "subagent": lambda task: (
            "Agent",
            {"description": "A task", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False},
        ),
    },
    "codex": {
        "shell": lambda line: ("exec_command", {"cmd": line, "yield_time_ms": 20000}),
        "read": lambda path: ("view_image", {"path": path}),
        "subagent": lambda task: ("multi_agent_v1.spawn_agent", {"message": task}),
    },
    "gemini": {
        "shell": lambda line: ("run_shell_command", {"command": line}),
        "read": lambda path: ("read_file", {"file_path": path}),
        "subagent": lambda task: ("invoke_agent", {"agent_name": "generalist", "prompt": task}),
    },
    "opencode": {
        "shell": lambda line: ("bash", {"command": line, "description": "A command"}),
        "read": lambda path: ("read", {"filePath": path}),
        "subagent": lambda task: ("task", {"description": "A task", "prompt": task, "subagent_type": "general"}),
    },
    "qwen": {
        "shell": lambda line: ("run_shell_command", {"command": line, "is_background": False}),
        "read": lambda path: ("read_file", {"file_path": path}),
        "subagent": lambda task: (
            "agent",
            {"description": "A task", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False},
        ),
    },
}


def _write(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings))


def _hooks(before, after, tool):
    """A hook of 0.7 s before each shell command, and one of 0.3 s after it."""
    return {
        event: [{"matcher": tool, "hooks": [{"type": "command", "command": f"sleep {seconds}"}]}]
        for event, seconds in ((before, 0.7), (after, 0.3))
    }


def claude(home, url, prompt, resume):
    settings = {"hooks": _hooks("PreToolUse", "PostToolUse", "Bash"), "permissions": {"allow": ["Bash", "Read"]}}
    _write(home / ".claude/settings.json", settings)
    command = ["claude", "-p", prompt, "--model", "claude-sonnet-4-5", *(["--continue"] if resume else [])]
    return command, {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def codex(home, url, prompt, resume):
    settings = f"""
        model = "gpt-5"
        model_provider = "scripted"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        otel.metrics_exporter = "none"
        features = {{plugins = false, apps = false}}
        model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", env_key = "SCRIPTED_KEY"}}
    """
    _write(home / ".codex/config.toml", settings)
    _write(home / ".codex/hooks.json", {"hooks": _hooks("PreToolUse", "PostToolUse", "Bash")})
    command = ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    return [*command, *(["resume", "--last"] if resume else []), prompt], {"SCRIPTED_KEY": "dummy"}


def gemini(home, url, prompt, resume):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "hooks": _hooks("BeforeTool", "AfterTool", "run_shell_command"),
    }
    _write(home / ".gemini/settings.json", settings)
    command = ["gemini", "-p", prompt, "--model", "gemini-2.5-pro", "--yolo", *(["--resume"] if resume else [])]
    return command, {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}


def opencode(home, url, prompt, resume):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"gpt-4.1": {}},
    }
    settings = {"model": "scripted/gpt-4.1", "provider": {"scripted": provider}, "permission": "allow"}
    _write(home / ".config/opencode/opencode.json", settings | {"share": "disabled", "autoupdate": False})
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    variables = {f"OPENCODE_DISABLE_{each}": "1" for each in off} | {"npm_config_offline": "true"}
    return ["opencode", "run", *(["--continue"] if resume else []), prompt], variables


def qwen(home, url, prompt, resume):
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "openai"}},
        "hooks": _hooks("PreToolUse", "PostToolUse", "run_shell_command"),
    }
    _write(home / ".qwen/settings.json", settings)
    command = ["qwen", "-p", prompt, "--yolo", *(["--continue"] if resume else [])]
    return command, {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "qwen3-coder-plus"}

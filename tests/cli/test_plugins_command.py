from tests.cli.made import as_json, run


def by_name(items):
    return {item["name"]: item for item in items}


def test_it_says_what_is_on_and_which_setting_decided_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = as_json("plugins", env={"TURNTRACE_PROFILE": "phase1", "TURNTRACE_ENABLE": "hook"})
    types = by_name(report["span_types"])
    assert (types["subagent"]["on"], types["subagent"]["reason"]) == (False, "phase 1 (the profile 'phase1')")
    assert (types["hook"]["on"], types["hook"]["reason"]) == (True, "enable (TURNTRACE_ENABLE)")
    assert by_name(report["plugins"])["llm"]["package"].startswith("turntrace-llm ")
    assert list(tmp_path.iterdir()) == []


def test_a_projects_settings_count_only_for_a_script_in_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text("[tool.turntrace]\nphase = 2\n")
    (tmp_path / "agent.py").write_text("raise SystemExit(9)")
    assert by_name(as_json("plugins")["settings"])["phase"]["value"] == 3
    phase = by_name(as_json("plugins", "agent.py")["settings"])["phase"]
    assert phase["value"] == 2
    assert "pyproject.toml" in phase["source"]


def test_a_wrong_setting_is_named_beneath_the_listing():
    result = run("plugins", env={"TURNTRACE_PHAZE": "2"})
    assert result.exit_code == 2
    assert "tool.execution" in result.stdout
    assert "TURNTRACE_PHAZE; did you mean 'phase'?" in result.stderr

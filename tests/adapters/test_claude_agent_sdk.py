"""The Claude Agent SDK with the real Claude Code that it bundles, in a network namespace that has only loopback."""

import functools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from examples.scripted_model import Call, Reply, ScriptedModel
from tests.adapters.test_conformance import APPS, Recording, assert_shape, children

reply = functools.partial(Reply, delay=0.1, input_tokens=100, output_tokens=10, cache_read_tokens=40)


def bash(word):
    return Call("Bash", command=f"touch {word}; sleep 0.2")


def delegate(**more):
    return Call("Agent", description="Help", prompt="scenario help", subagent_type="helper", **more)


def steps(*calls):
    return [*(reply(calls=[call]) for call in calls), reply("done")]


SCRIPT = {
    "whole": steps(Call("mcp__app__work"), bash("approved"), delegate(run_in_background=False)),
    "help": steps(Call("mcp__app__work")),
    "stopped": steps(bash("refused"), bash("blocked"), Call("mcp__app__broken")),
    "background": steps(delegate(run_in_background=True)),
    "unrecorded": steps(delegate(run_in_background=False)),
    "commands": [
        reply(calls=[bash("one"), bash("forbidden"), bash("two")]),
        *steps(delegate(run_in_background=False)),
    ],
    "interrupt": steps(Call("mcp__app__hang")),
    "retry": [reply("done", failures=[429])],
    "error": [reply(failures=[400] * 9)],
    "twice": steps(),
    "partial": steps(),
}


def script(request):
    name = re.search(r"scenario (\w+)", json.dumps(request["messages"][0]))[1]
    step = sum(message["role"] == "assistant" for message in request["messages"])
    answer = SCRIPT[name][min(step, len(SCRIPT[name]) - 1)]
    if name == "retry":  # Claude Code does not number its attempts
        SCRIPT[name] = steps()
    return answer


def record():
    """This runs inside the namespace."""
    with ScriptedModel(script) as model:
        folder = str(Path.cwd())
        env = {"HOME": folder, "TMPDIR": folder, "PATH": "/usr/bin:/bin", "ANTHROPIC_API_KEY": "unused"}
        env |= {"ANTHROPIC_BASE_URL": model.anthropic_url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        app = APPS / "claude_agent_sdk_app.py"
        scenarios = [name for name in SCRIPT if name != "help"]
        subprocess.run([sys.executable, "-m", "turntrace_cli", "run", app, *scenarios], env=env, check=True)
        subprocess.run([sys.executable, app, "whole"], env=env, check=True)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    env = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "PYTHONPATH": str(Path(__file__).parents[2])}
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], env=env).returncode:
        pytest.skip("Claude Code is run only where it can be cut off from the network")
    folder = tmp_path_factory.mktemp("claude")
    command = [*isolated, sys.executable, "-c", f"from {__name__} import record; record()"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", timeout=240)
    assert done.returncode == 0, done.stderr
    recording = Recording(folder)
    *traced, recording.untraced = map(json.loads, done.stdout.splitlines())
    recording.results, recording.errors = {result["scenario"]: result for result in traced}, done.stderr
    return recording


def turns_of(recording, scenario):
    return [turn for turn in recording.turns if turn["session_id"] == recording.results[scenario]["session"]]


def test_a_turn_has_its_calls_its_wait_its_hook_and_its_subagent(recording):
    (turn,) = turns_of(recording, "whole")
    expected = """
        interaction
          llm_request
          tool mcp__app__work
            tool.execution
          llm_request
          tool Bash
            tool.blocked_on_user
            tool.execution
          llm_request
          tool Agent
            tool.execution
            subagent helper
              llm_request
              tool mcp__app__work
                tool.execution
              llm_request
          llm_request
    """
    assert_shape(turn, expected)
    recording.assert_calls(turn, 6)
    assert turn["usage"]["cost_usd"] == pytest.approx(6 * (60 * 3 + 40 * 0.3 + 10 * 15) / 1e6)
    assert recording.decisions(turn) == ["proceed_once"]
    assert [span["hook_name"] for span in recording.spans_of(turn, "hook")] == ["guard"]
    for category, least in {"model": 500, "user": 290, "hook": 190, "tool": 380}.items():
        assert turn["time_ms"][category] >= least


def test_a_subagents_first_call_lasts_as_long_as_the_model_took(recording):
    (turn,) = turns_of(recording, "whole")
    first_call = children(children(children(turn)[5])[1])[0]
    assert first_call["type"] == "llm_request"
    assert first_call["duration_ms"] >= 90


def test_the_apps_own_span_in_a_tool_is_inside_its_execution(recording):
    (turn,) = turns_of(recording, "whole")
    (execution,) = children(children(turn)[1])
    assert '"query"' in json.dumps(execution)


def test_the_app_gets_the_messages_that_it_asked_for_and_no_others(recording):
    assert sorted(recording.results["whole"]["kinds"]) == sorted(recording.untraced["kinds"])
    assert "StreamEvent" in recording.results["partial"]["kinds"]


def test_there_is_no_content_no_warning_and_no_fault(recording):
    assert not re.search("secret|scenario|touch", json.dumps(recording.spans))
    assert "adapter" not in recording.errors
    recording.turntrace("check")


def test_a_refused_and_a_blocked_call_are_denied_and_a_broken_one_has_failed(recording):
    (turn,) = turns_of(recording, "stopped")
    expected = """
        interaction
          llm_request
          tool Bash [denied]
            tool.blocked_on_user
          llm_request
          tool Bash [denied]
          llm_request
          tool mcp__app__broken [failed]
            tool.execution [failed]
          llm_request
    """
    assert_shape(turn, expected)
    assert recording.decisions(turn) == ["cancel"]


def test_a_background_subagent_is_a_turn_of_its_own_and_every_call_counts_once(recording):
    turns = turns_of(recording, "background")
    (helper,) = [turn for turn in turns if turn["type"] == "subagent"]
    recording.assert_calls(helper, 2)
    for turn in turns:
        recording.assert_calls(turn, len(recording.spans_of(turn, "llm_request")))


def test_without_a_transcript_each_call_counts_once_and_an_unknown_output_is_said_to_be(recording):
    (turn,) = turns_of(recording, "unrecorded")
    outputs = [span.get("gen_ai.usage.output_tokens") for span in recording.spans_of(turn, "llm_request")]
    assert sorted(map(str, outputs)) == ["10", "10", "10", "None"]
    assert turn["usage"]["input_tokens"] == 400
    assert turn["usage"]["incomplete"]


def test_a_settings_files_hooks_are_under_their_calls_and_the_app_hears_of_no_more_of_them(recording):
    (turn,) = turns_of(recording, "commands")

    def hooks(node):
        return [child["name"] for child in node["children"] if child["type"] == "hook"]

    *shell, delegation = [child for child in turn["children"] if child["type"] == "tool"]
    assert [(call["outcome"], len(hooks(call))) for call in shell] == [
        ("completed", 3),
        ("denied", 2),
        ("completed", 3),
    ]
    (helper,) = [child for child in delegation["children"] if child["type"] == "subagent"]
    assert [len(hooks(child)) for child in helper["children"] if child["type"] == "tool"] == [2]
    assert (len(hooks(delegation)), len(hooks(turn))) == (2, 1)
    assert turn["time_ms"]["hook"] >= 1500
    assert recording.results["commands"]["kinds"].count("hook_started") == 1  # SessionStart, which is always sent


def test_an_interrupted_turn_is_cancelled(recording):
    (turn,) = turns_of(recording, "interrupt")
    expected = """
        interaction [cancelled]
          llm_request
          tool mcp__app__hang [cancelled]
            tool.execution [cancelled]
    """
    assert_shape(turn, expected)


def test_a_retry_is_inside_its_request_and_a_refused_request_fails_the_turn(recording):
    (retried,), (failed,) = turns_of(recording, "retry"), turns_of(recording, "error")
    recording.assert_calls(retried, 1)
    assert retried["model_ms"]["retry"] >= 100
    assert_shape(failed, "interaction [failed]\n  llm_request [failed]\n")


def test_each_prompt_of_a_client_is_a_turn(recording):
    first, second = turns_of(recording, "twice")
    recording.assert_calls(first, 1)
    recording.assert_calls(second, 1)

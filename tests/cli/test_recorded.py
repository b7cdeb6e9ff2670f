"""The command on what real programs record, in processes of their own."""

import json
import os
import select
import signal
import subprocess
import sys
import time

import pytest
from turntrace_cli.following import Follower

from tests.cli.made import as_json, lines, run, shape, turn, turns

PRELUDE = """
import sys, time, turntrace
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool
turntrace.configure()
"""
WAITS_IN_A_TOOL = """
with turntrace.interaction(session_id="s"):
    with tool("bash"), execution():
        input()
"""


def start(folder, code, *arguments, **settings):
    env = os.environ | {f"TURNTRACE_{name.upper()}": str(value) for name, value in settings.items()}
    env["TURNTRACE_RECORD_DIR"] = str(folder)
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def record(folder, code, *arguments, **settings):
    with start(folder, code, *arguments, **settings) as process:
        output = process.communicate()[0]
    assert process.returncode == 0
    return output


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize("settings", [{}, {"namespace": "acme.bot"}, {"conventions": "genai", "namespace": "acme"}])
def test_any_namespace_and_both_conventions_read_alike(settings, tmp_path):
    code = """
with turntrace.interaction(session_id="s", agent="main"):
    with llm_request("m", provider="p") as call:
        call.set(input_tokens=100, output_tokens=5, cache_write_tokens=10, cost_usd=0.5)
    with tool("bash") as bash:
        blocked_on_user().start().end(decision="cancel")
        hook("PreToolUse", name="lint").start().end()
        bash.end("denied")
    with turntrace.SpanType("retrieval")(index="docs"):
        pass
    with tool("agent"):
        agent = subagent("Explore", kind="background").start()
with agent, llm_request("gpt-4.1", provider="openai") as call:
    call.set(input_tokens=7, output_tokens=1)
"""
    record(tmp_path, code, **settings)
    main, linked = as_json("show", tmp_path)["turns"]
    assert shape(main) == ("interaction", "llm_request", ("tool", "tool.blocked_on_user", "hook"), "retrieval", "tool")
    bash = main["children"][1]
    assert (bash["name"], bash["outcome"], bash["children"][1]["name"]) == ("bash", "denied", "PreToolUse lint")
    assert [main["usage"][key] for key in ("input_tokens", "cache_write_tokens", "cost_usd")] == [100, 10, 0.5]
    assert (linked["name"], linked["session_id"], linked["usage"]["input_tokens"]) == ("Explore", "s", 7)
    assert linked["invoker"]["span_id"] == main["children"][-1]["span_id"]
    assert "retrieval" in main["time_ms"]
    assert as_json("check", tmp_path)["faults"] == []


def test_a_tool_is_running_and_after_sigkill_never_finished(tmp_path):
    with start(tmp_path, WAITS_IN_A_TOOL) as process:
        eventually(lambda: "tool.execution running" in run("show", tmp_path).stdout)
        process.kill()
    assert "tool.execution lost  never finished" in run("show", tmp_path).stdout
    assert [each["kind"] for each in as_json("check", tmp_path)["notes"]] == ["lost"] * 3


def test_a_turn_resumed_in_another_process_is_one_turn_with_the_real_wait(tmp_path):
    pause = """
turn = turntrace.interaction().start()
blocked_on_user(parent=tool("bash", parent=turn).start()).start()
print(turn.suspend())
"""
    resume = """
time.sleep(0.2)
turn = turntrace.resume(sys.argv[1])
bash, wait = turn.open_spans
wait.end(decision="proceed_once")
execution(parent=bash).start().end()
bash.end()
turn.end()
"""
    token = record(tmp_path, pause).strip()
    assert turns(tmp_path)[0]["outcome"] == "paused"
    record(tmp_path, resume, token)
    [found] = turns(tmp_path)
    assert shape(found) == ("interaction", ("tool", "tool.blocked_on_user", "tool.execution"))
    assert (found["outcome"], found["children"][0]["name"]) == ("completed", "bash")
    assert found["time_ms"]["user"] >= 200
    assert run("check", tmp_path).exit_code == 0


def test_a_turn_that_was_swept_and_came_back_is_one_turn(tmp_path):
    with start(tmp_path, WAITS_IN_A_TOOL, ttl_seconds=0.2) as process:
        eventually(lambda: run("check", tmp_path).stdout.count("swept") == 3)
        process.communicate("\n")
    [found] = turns(tmp_path)
    assert (shape(found), found["outcome"]) == (("interaction", ("tool", "tool.execution")), "completed")
    assert run("check", tmp_path).stdout.startswith("No faults in 3 spans")


def test_following_gives_the_last_turn_and_then_each_turn_once_it_has_ended(tmp_path):
    log = tmp_path / "spans.jsonl"
    log.write_text(lines(turn(0, "old") + turn(2000, "last")))
    follower = Follower([str(tmp_path)], everything=False)
    assert [each.session_id for each in follower.poll()] == ["last"]
    new = turn(4000, "new")
    for spans, expected in (new[:-1], []), (new[-1:], ["new"]), (new, []):
        with log.open("a") as file:
            file.write(lines(spans))
        assert [each.session_id for each in follower.poll()] == expected


def follow(folder, *arguments, stdout):
    command = [sys.executable, "-m", "turntrace_cli", "show", "--follow", *arguments]
    env = os.environ | {"TURNTRACE_RECORD_DIR": str(folder), "TERM": "xterm"}
    return subprocess.Popen(command, env=env, stdout=stdout)


def test_follow_waits_for_a_folder_and_prints_a_line_of_json_for_each_turn(tmp_path):
    with follow(tmp_path / "later", "--json", stdout=subprocess.PIPE) as follower:
        try:
            record(tmp_path / "later", "turntrace.interaction(session_id='s').start().end()")
            assert json.loads(follower.stdout.readline())["turns"][0]["session_id"] == "s"
        finally:
            follower.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_follow_on_a_terminal_redraws_a_running_turn_and_stops_at_ctrl_c(tmp_path):
    ours, theirs = os.openpty()
    seen = bytearray()

    def has_shown(pattern):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return pattern in seen.rpartition(b"\x1b[J")[2]

    with follow(tmp_path, "--no-color", stdout=theirs) as follower, start(tmp_path, WAITS_IN_A_TOOL) as agent:
        try:
            eventually(lambda: has_shown(b"tool bash running"))
            agent.communicate("\n")
            eventually(lambda: has_shown(b"Waiting for a turn") and b"tool bash   " in seen)
            follower.send_signal(signal.SIGINT)
            assert follower.wait(60) == 0
        finally:
            follower.kill()
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_background_work_takes_none_of_the_turns_time_in_any_phase(tmp_path, phase):
    code = """
with turntrace.interaction():
    with tool("agent"):
        agent = subagent("A", kind="background").start()
    with tool("build"):
        pass
    with agent, llm_request("m"):
        pass
"""
    record(tmp_path, code, phase=phase)
    found = turns(tmp_path)[0]
    assert ("llm_request" in shape(found), found["time_ms"]["model"]) == (phase < 3, 0)

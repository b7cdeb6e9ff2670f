"""One set of scenarios on every framework: the same tree, the same tokens, and the time in the right category.

Each framework has an app, `apps/<framework>_app.py` (without the suffix it would hide the framework from `import`).
It is written as the framework's own manual would have it, never imports turntrace, and is run as

    app.py MODE:SCENARIO [MODE:SCENARIO ...]

It does these jobs one after the other. For each it builds an agent named `MODE_SCENARIO`, gives it SCENARIO as its
prompt, waits for any background work, and prints one line, `MODE:SCENARIO RESULT`. RESULT is the agent's final text,
`paused` or `cancelled`. The model is `gpt-4o`, through the real openai client with its default retries, which finds the
scripted model in `OPENAI_BASE_URL`. Streams ask for their usage. The app turns off whatever calls home.

MODE is how the outer agent is run: `sync` (the blocking call), `async`, or `stream` (async, read to its end).

The agent has these tools. A subagent is named `helper`, and has `work` and `deploy`.

    work()          sleeps 0.1 s
    lint()          returns at once, after a guard (guardrail, capability or middleware) that sleeps 0.2 s
    deploy()        needs a person's approval, by the framework's own pause; then sleeps 0.1 s
    broken()        raises ValueError; the model is told, and the run goes on
    hang()          async, and sleeps for a minute; once it has begun, the app cancels the run
    delegate(task)  runs a subagent with `task` as its prompt, and returns its text
    launch(task)    hands such a run to a task (in `sync` mode, a thread), and returns at once

When a run pauses, the app sleeps 0.3 s, approves, and resumes in the same mode, except in these scenarios:

    refuse          it refuses instead
    pause, abandon  it saves the framework's state in `MODE_SCENARIO.state` in the working directory, and stops there
    resume          a new process loads `MODE_pause.state` into an agent named `MODE_pause`, approves, and resumes

In `nested` it is the subagent that pauses. That pause goes up through the outer run if the framework does so itself;
if not, `delegate` sleeps, approves and resumes. Frameworks differ in which hooks run where, so shapes are compared
without them.
"""

import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

from examples.scripted_model import Call, Reply, ScriptedModel

APPS = Path(__file__).parent / "apps"
MODES = ["sync", "async", "stream"]
SCENARIOS = ["approve", "pause", "abandon", "refuse", "fail", "retry", "nested", "cancel"]
JOBS = [f"{mode}:{scenario}" for mode in MODES for scenario in SCENARIOS if (mode, scenario) != ("sync", "cancel")]
MODEL_MS, WORK_MS, GUARD_MS, PERSON_MS = 50, 100, 200, 300

reply = functools.partial(Reply, delay=MODEL_MS / 1000, input_tokens=100, output_tokens=10, cache_read_tokens=40)


def steps(*calls):
    return [*(reply(calls=[call]) for call in calls), reply("done")]


WHOLE = [
    reply(calls=[Call("delegate", task=f"part {part}") for part in "abc"]),
    *steps(Call("launch", task="in the background"), Call("lint"), Call("deploy")),
]
SCRIPT = {
    "approve": WHOLE,
    "pause": WHOLE,
    "abandon": steps(Call("deploy")),
    "refuse": steps(Call("deploy")),
    "fail": steps(Call("broken")),
    "retry": [reply("done", failures=[500])],
    "nested": steps(Call("delegate", task="ship it")),
    "cancel": steps(Call("hang")),
    "ship it": steps(Call("deploy")),
    "in the background": [reply(calls=[Call("work")], delay=1), reply("done")],
    **{f"part {part}": steps(Call("work")) for part in "abc"},
}

HELPER = """\
subagent helper
  llm_request
  tool work
    tool.execution
  llm_request
"""
DELEGATED = "  tool delegate\n    tool.execution\n" + "".join(f"    {row}\n" for row in HELPER.splitlines())
WHOLE_SHAPE = f"""\
interaction
  llm_request
{DELEGATED * 3}\
  llm_request
  tool launch
    tool.execution
  llm_request
  tool lint
    tool.execution
  llm_request
  tool deploy
    tool.blocked_on_user
    tool.execution
  llm_request
"""


class Recording:
    """What some runs of one app left in one folder."""

    def __init__(self, folder, model=None):
        self.folder, self.results, self.errors = folder, {}, ""
        ours = ("TURNTRACE_", "OTEL_", "OPENAI_", "TRACEPARENT")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        if model:
            self.env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused", "NO_PROXY": "127.0.0.1"}
        self.env |= {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "LANGSMITH_TRACING": "false"}

    def python(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, encoding="utf-8", timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def turntrace(self, *arguments):
        return self.python("-m", "turntrace_cli", *arguments)

    def add(self, done):
        self.results |= dict(line.partition(" ")[::2] for line in done.stdout.splitlines())
        self.errors += done.stderr

    @functools.cached_property
    def turns(self):
        return json.loads(self.turntrace("show", "--json", "--all").stdout)["turns"]

    @functools.cached_property
    def spans(self):
        """Each span's attributes, with its `trace` and `status`."""
        lines = [line for path in self.folder.glob(".turntrace/*.jsonl") for line in path.read_bytes().splitlines()]
        return [
            {"trace": span["traceId"], "status": span.get("status", {}).get("code")}
            | {item["key"]: next(iter(item["value"].values()), None) for item in span.get("attributes", ())}
            for line in lines
            for resource in json.loads(line)["resourceSpans"]
            for scope in resource["scopeSpans"]
            for span in scope["spans"]
        ]

    def turn(self, mode, scenario):
        traces = {span["trace"] for span in self.spans if span.get("gen_ai.agent.name") == f"{mode}_{scenario}"}
        (turn,) = [turn for turn in self.turns if turn["trace_id"] in traces and turn["type"] == "interaction"]
        return turn

    def spans_of(self, turn, type_name=None):
        spans = [span for span in self.spans if span["trace"] == turn["trace_id"]]
        return [span for span in spans if type_name in (None, span.get("turntrace.type"))]

    def decisions(self, turn):
        return [wait["decision"] for wait in self.spans_of(turn, "tool.blocked_on_user") if "decision" in wait]

    def assert_calls(self, turn, count):
        """By the command's count, and by a plain sum over every library's spans."""
        usage = turn["usage"]
        assert (usage["input_tokens"], usage["output_tokens"]) == (100 * count, 10 * count)
        assert usage["cache_read_tokens"] == 40 * count
        sharing = [other for other in self.turns if other["trace_id"] == turn["trace_id"]]
        summed = sum(int(span.get("gen_ai.usage.input_tokens", 0)) for span in self.spans_of(turn))
        assert summed == sum(other["usage"]["input_tokens"] for other in sharing)

    def assert_whole_scenario(self, mode, scenario):
        turn = self.turn(mode, scenario)
        assert shape(turn) == WHOLE_SHAPE
        self.assert_calls(turn, 11)
        assert self.decisions(turn) == ["proceed_once"]

        spent = turn["time_ms"]
        assert spent["model"] >= 7 * MODEL_MS
        assert spent["tool"] >= 2 * WORK_MS * 0.95
        assert spent["hook"] >= GUARD_MS * 0.95
        assert spent["user"] >= PERSON_MS * 0.95
        assert sum(spent.values()) == pytest.approx(turn["duration_ms"], abs=1)
        (lint,) = [node for node in children(turn) if node["name"] == "lint"]
        assert any(node["type"] == "hook" and node["duration_ms"] >= GUARD_MS * 0.95 for node in lint["children"])

        # A run in a new thread may begin before its tool returns, and so share the turn's trace.
        launched = {s["trace"] for s in self.spans if s.get("turntrace.invoker.trace_id") == turn["trace_id"]}
        assert launched or mode == "sync"
        traces = launched or {turn["trace_id"]}
        (background,) = [other for other in self.turns if other["trace_id"] in traces and other is not turn]
        assert shape({**background, "name": "helper"}) == HELPER
        self.assert_calls(background, 2)


def children(node):
    """Without hooks and other libraries' spans, whose own children take their place."""
    kept = ("llm_request", "tool", "tool.blocked_on_user", "tool.execution", "subagent", "interaction")
    return [found for child in node["children"] for found in ([child] if child["type"] in kept else children(child))]


def shape(node, indent=""):
    row = node["type"] + (f" {node['name']}" if node["type"] in ("tool", "subagent") else "")
    row += "" if node["outcome"] == "completed" else f" [{node['outcome']}]"
    return f"{indent}{row}\n" + "".join(shape(child, indent + "  ") for child in children(node))


def assert_shape(turn, expected):
    assert shape(turn) == dedent(expected).lstrip()


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(SCRIPT) as model:
        yield model


@pytest.fixture(scope="module", params=["openai_agents", "pydantic_ai", "langgraph"])
def app(request):
    path = APPS / f"{request.param}_app.py"
    assert "import turntrace" not in path.read_text(encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def recording(app, model, tmp_path_factory):
    """Frameworks are slow to import, so two processes do every job."""
    recording = Recording(tmp_path_factory.mktemp(app.stem), model)
    recording.add(recording.turntrace("run", app, *JOBS))
    left = time.monotonic()
    time.sleep(PERSON_MS / 1000)
    recording.away_ms = (time.monotonic() - left) * 1000
    recording.add(recording.turntrace("run", app, *(f"{mode}:resume" for mode in MODES)))
    return recording


def test_the_app_gets_its_own_results(recording):
    unfinished = {"pause": "paused", "abandon": "paused", "cancel": "cancelled"}
    jobs = [*JOBS, *(f"{mode}:resume" for mode in MODES)]
    assert recording.results == {job: unfinished.get(job.partition(":")[2], "done") for job in jobs}


def test_there_is_no_warning_no_fault_and_no_stray_turn(recording):
    assert "adapter" not in recording.errors
    assert "Failed to detach" not in recording.errors
    recording.turntrace("check")
    assert len(recording.turns) == len(JOBS) + 2 * len(MODES)


def test_no_content_is_recorded(recording):
    assert "in the background" not in json.dumps(recording.spans)


@pytest.mark.parametrize("mode", MODES)
def test_subagents_a_guard_and_an_approval_in_one_process(recording, mode):
    recording.assert_whole_scenario(mode, "approve")


@pytest.mark.parametrize("mode", MODES)
def test_a_run_resumed_in_a_new_process_is_one_turn_with_the_real_wait(recording, mode):
    recording.assert_whole_scenario(mode, "pause")
    assert recording.turn(mode, "pause")["time_ms"]["user"] >= recording.away_ms


@pytest.mark.parametrize("mode", MODES)
def test_a_run_that_is_never_resumed_is_paused_at_every_level(recording, mode):
    turn = recording.turn(mode, "abandon")
    expected = """
        interaction [paused]
          llm_request
          tool deploy [paused]
            tool.blocked_on_user [paused]
    """
    assert_shape(turn, expected)
    assert not [span for span in recording.spans_of(turn) if span["status"] == 2 or "error.type" in span]
    recording.assert_calls(turn, 1)


@pytest.mark.parametrize("mode", MODES)
def test_a_refused_tool_is_denied_and_never_runs(recording, mode):
    turn = recording.turn(mode, "refuse")
    expected = """
        interaction
          llm_request
          tool deploy [denied]
            tool.blocked_on_user
          llm_request
    """
    assert_shape(turn, expected)
    assert recording.decisions(turn) == ["cancel"]
    assert turn["time_ms"]["user"] >= PERSON_MS * 0.95


@pytest.mark.parametrize("mode", MODES)
def test_a_failing_tool_does_not_fail_the_turn(recording, mode):
    expected = """
        interaction
          llm_request
          tool broken [failed]
            tool.execution [failed]
          llm_request
    """
    assert_shape(recording.turn(mode, "fail"), expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_call_that_the_client_retries_is_one_request(recording, mode):
    turn = recording.turn(mode, "retry")
    assert shape(turn) == "interaction\n  llm_request\n"
    assert turn["time_ms"]["model"] >= 2 * MODEL_MS
    recording.assert_calls(turn, 1)


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_cancelled_run_is_cancelled_at_every_level(recording, mode):
    expected = """
        interaction [cancelled]
          llm_request
          tool hang [cancelled]
            tool.execution [cancelled]
    """
    assert_shape(recording.turn(mode, "cancel"), expected)


@pytest.mark.parametrize("mode", MODES)
def test_an_approval_inside_a_subagent_stays_inside_it(recording, mode):
    turn = recording.turn(mode, "nested")
    expected = """
        interaction
          llm_request
          tool delegate
            tool.execution
            subagent helper
              llm_request
              tool deploy
                tool.blocked_on_user
                tool.execution
              llm_request
          llm_request
    """
    assert_shape(turn, expected)
    assert turn["time_ms"]["user"] >= PERSON_MS * 0.95
    recording.assert_calls(turn, 4)


def test_one_configure_line_does_what_the_command_does(app, model, tmp_path):
    recording = Recording(tmp_path, model)
    service = f"import runpy, turntrace; turntrace.configure(); runpy.run_path({str(app)!r}, run_name='__main__')"
    recording.add(recording.python("-c", service, "async:approve"))
    assert recording.results == {"async:approve": "done"}
    recording.assert_whole_scenario("async", "approve")

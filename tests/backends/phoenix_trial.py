"""Sends turns to a real Phoenix and reads them back. `make backends` runs it; `make test` does not."""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests
from turntrace_analysis import Reader

URL = "http://127.0.0.1:6006"
EXAMPLE = Path(__file__).parents[2] / "examples/coding_agent.py"
KINDS = {"interaction": "AGENT", "subagent": "AGENT", "llm_request": "LLM", "tool": "TOOL"}
PAUSED = """
import turntrace
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, tool

turntrace.configure()
turn = turntrace.interaction(session_id="s1").start()
helper = subagent("helper", model="small", parent=tool("agent", parent=turn).start()).start()
llm_request("small", provider="openai", parent=helper).start().end(input_tokens=100, output_tokens=10)
blocked_on_user(parent=tool("bash", parent=helper).start()).start()
turn = turntrace.resume(turn.suspend())
for span in [*reversed(turn.open_spans), turn]:
    span.end()
"""


def wait_for(answer, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if found := answer():
                return found
        time.sleep(0.25)
    pytest.fail(f"Phoenix gave no answer within {seconds} s")


@pytest.fixture(scope="module", autouse=True)
def phoenix(tmp_path_factory):
    # Its gRPC port binds every interface, whatever the host.
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "Phoenix needs a network namespace of its own: run `make backends`"
    home = tmp_path_factory.mktemp("phoenix")
    env = {
        "HOME": str(home),
        "PHOENIX_WORKING_DIR": str(home),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
    }
    server = subprocess.Popen([os.path.abspath(os.environ["PHOENIX"]), "serve"], env=env, cwd=home)
    try:
        wait_for(lambda: server.poll() is not None or requests.get(f"{URL}/healthz", timeout=60).ok, 240)
        assert server.poll() is None, "Phoenix did not start"
        yield
    finally:
        server.kill()
        server.wait()


class Sent:
    """A program's spans, as it recorded them itself (`ours`) and as Phoenix gives them back (`theirs`)."""

    def __init__(self, folder, program, conventions, *, by_send=False):
        self.project = folder.name
        env = {"TURNTRACE_CONVENTIONS": conventions, "TURNTRACE_RECORD_DIR": str(folder)}
        otlp = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{URL}/v1/traces",
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-project-name={self.project}",
        }
        run = {"cwd": folder, "check": True, "stderr": subprocess.PIPE}
        assert not subprocess.run([sys.executable, *program], env=env if by_send else env | otlp, **run).stderr
        if by_send:
            subprocess.run([sys.executable, "-m", "turntrace_cli", "send", folder], env=otlp, **run)
        self.traces = list(Reader([folder]).traces())
        self.ours = {span.span_id: span for trace in self.traces for span in trace.spans}
        self.theirs = wait_for(self._all_spans, 60)

    def _all_spans(self):
        response = requests.get(f"{URL}/v1/projects/{self.project}/spans?limit=1000", timeout=60)
        spans = response.json()["data"] if response.ok else []
        is_all = len(spans) >= sum(1 + len(span.continuations) for span in self.ours.values())
        return is_all and {span["context"]["span_id"]: span for span in spans}

    def tokens(self):
        """Phoenix's own total for each trace."""
        spans = "spans(first: 1000) { edges { node { parentId context { traceId } prompt: cumulativeTokenCountPrompt"
        query = f'{{ getProjectByName(name: "{self.project}") {{ {spans} completion: cumulativeTokenCountCompletion'
        answer = requests.post(f"{URL}/graphql", json={"query": query + "}" * 5}, timeout=60).json()
        nodes = [edge["node"] for edge in answer["data"]["getProjectByName"]["spans"]["edges"]]
        return {n["context"]["traceId"]: (n["prompt"], n["completion"]) for n in nodes if not n["parentId"]}


@pytest.fixture(scope="module", params=["classic", "genai", "classic-by-send"])
def example(request, tmp_path_factory):
    conventions, _, by_send = request.param.partition("-")
    return Sent(tmp_path_factory.mktemp(request.param), [EXAMPLE], conventions, by_send=bool(by_send))


def test_the_tree_is_the_same(example):
    assert len(example.traces) == 2 and len(example.ours) > 30
    theirs = {id: (s["context"]["trace_id"], s["parent_id"] or "", s["name"]) for id, s in example.theirs.items()}
    assert theirs == {id: (s.record.trace_id, s.parent_id, s.record.name) for id, s in example.ours.items()}


def test_agents_requests_and_tools_have_their_kinds_and_nothing_else_has_one(example):
    kinds = {id: span["span_kind"] for id, span in example.theirs.items()}
    assert kinds == {id: KINDS.get(span.type, "UNKNOWN") for id, span in example.ours.items()}
    assert set(kinds.values()) == {"AGENT", "LLM", "TOOL", "UNKNOWN"}


def test_each_traces_token_total_is_our_roll_up(example):
    roots = {trace.trace_id: trace.turns[0].root.attributes for trace in example.traces}
    ours = {id: (a["turntrace.usage.input_tokens"], a["turntrace.usage.output_tokens"]) for id, a in roots.items()}
    assert example.tokens() == ours and all(map(all, ours.values()))


def test_every_attribute_comes_back(example):
    for id, span in example.ours.items():
        theirs = example.theirs[id]["attributes"]
        assert {key: theirs.get(key) for key in span.attributes} == span.attributes


def test_a_linked_subagent_and_its_invoker_name_each_other_without_links(example):
    (linked,) = (s for s in example.theirs.values() if "turntrace.invoker.span_id" in s["attributes"])
    invoker = example.theirs[linked["attributes"]["turntrace.invoker.span_id"]]
    assert invoker["attributes"]["turntrace.spawned.trace_ids"] == [linked["context"]["trace_id"]]
    assert invoker["attributes"]["session.id"] == linked["attributes"]["session.id"]


@pytest.mark.parametrize("conventions", ["classic", "genai"])
def test_nothing_in_a_paused_and_resumed_turn_counts_twice(tmp_path_factory, conventions):
    sent = Sent(tmp_path_factory.mktemp("paused"), ["-c", PAUSED], conventions)
    assert list(sent.tokens().values()) == [(100, 10)]
    assert Counter(span["span_kind"] for span in sent.theirs.values()) == {
        "AGENT": 2,
        "TOOL": 2,
        "LLM": 1,
        "UNKNOWN": 6,
    }

"""The coding agent with an endpoint for its model, and a person at the keyboard."""

import subprocess
import sys
from pathlib import Path

import pytest

from examples.coding_agent import PROMPT
from examples.scripted_model import Call, Reply, ScriptedModel
from tests.cli.made import turns

EXAMPLE = Path(__file__).parent.parent / "examples/coding_agent.py"


@pytest.mark.parametrize(("typed", "outcome"), [("", "denied"), ("n\n", "denied"), ("y\n", "completed")])
def test_a_command_runs_only_once_a_person_has_approved_it(tmp_path, typed, outcome):
    with ScriptedModel({PROMPT: [Reply(calls=[Call("python", path="prices.py")]), Reply("Done.")]}) as model:
        command = [sys.executable, "-m", "turntrace_cli", "run", EXAMPLE, "--endpoint", model.url]
        done = subprocess.run(command, cwd=tmp_path, input=typed, capture_output=True, encoding="utf-8", check=True)

    [turn] = turns(tmp_path / ".turntrace")
    assert ("exit code 0" in done.stdout) == (outcome == "completed")
    assert [child["outcome"] for child in turn["children"]] == ["completed", outcome, "completed"]
    assert (turn["usage"]["input_tokens"], turn["usage"]["output_tokens"]) == (200, 20)

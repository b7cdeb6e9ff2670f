"""The guide from a complaint to a gate, run as a reader would. Nothing here depends on how long a step takes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "guides" / "regression.md").read_text("utf-8")
RECORD, COMPARE, ADVISE, FIX, BASELINE, GATE = re.findall(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S)
[TESTS] = re.findall(r"^```python\n(.*?)^```", GUIDE, re.M | re.S)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the guide's commands are for a POSIX shell")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "TURNTRACE_", "PYTEST_"))}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    def run(commands, code=0):
        done = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_cause_is_found_and_the_fix_is_confirmed(shell):
    shell(RECORD)
    assert re.search(r"^tool search +\+.* called more often", shell(COMPARE), re.M)
    assert "repeated_calls  search" in shell(ADVISE)
    assert {"cost_usd", "tool_calls"} <= set(re.findall(r"^(\w+) .* better$", shell(FIX), re.M))


def test_the_gate_passes_the_same_code_and_stops_a_regression(shell, tmp_path):
    (tmp_path / "test_agent.py").write_text(TESTS)
    shell(BASELINE)
    assert "paired by test" in shell(GATE)
    (tmp_path / "test_agent.py").write_text(
        TESTS.replace('return "an', 'tool("again").start().end()\n        return "an')
    )
    shell("rm -r candidate\n" + GATE, code=1)
    assert "**Failed:** tool_calls rose by 100.0%" in (tmp_path / "comment.md").read_text("utf-8")

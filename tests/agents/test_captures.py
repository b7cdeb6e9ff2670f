"""What the real agents wrote against a scripted model. These are not ours to ship: SAMPLE_TRACES names their folder."""

import os
from pathlib import Path

import pytest
from turntrace_analysis import load

from tests.agents.shapes import tokens

FOLDER = Path(os.environ.get("SAMPLE_TRACES", ""))
pytestmark = pytest.mark.skipif(
    not FOLDER.name, reason="SAMPLE_TRACES does not name a folder of other programs' traces"
)

# For each turn: the script's milliseconds of model, user, hook and tool, or None if not reported; and its tokens.
TRUTH = {
    "claude-code-approval": [(1600, 2000, 1000, 1500, (2600, 1200, 80))],
    "claude-code-approval-detailed": [(1600, 2000, 1000, 1500, (2600, 1200, 80))],
    "claude-code-retry-denied": [(2000, 2000, 700, 0, (2600, 1200, 80))],
    "claude-code-background": [
        (1000, 0, 0, 0, (6200, 3000, 55)),
        (1200, 0, 1000, 1000, (1100, 500, 40)),
        (100, 0, 0, 0, (11, 0, 3)),
    ],
    "codex-shell": [(2400, 0, 0, 1500, (2600, 1200, 80))],  # it takes 0.8 s to read the answers
    "gemini-cli-shell": [(1600, None, 1000, 1500, (2600, 1200, 80))],
    "gemini-cli-shell-traces-on": [(2100, None, None, 2100, (2600, 0, 80))],  # without logs, a hook is the tool's
    "opencode-shell": [(1700, 0, None, 1600, (2600, 1200, 80))],
    "qwen-code-two-shells": [(1200, 0, 2000, 1700, (2100, 0, 30))],
}


@pytest.mark.parametrize("name", TRUTH)
def test_a_capture_gives_its_scripts_times_and_tokens(name):
    turns = list(load(*(FOLDER / "agents").glob(f"{name}.*")))
    for turn, (*scripted, used) in zip(turns, TRUTH[name], strict=True):
        assert (tokens(turn), turn.root.outcome) == (used, "completed")
        measured = turn.to_dict()["time_ms"]
        for category, time in zip(("model", "user", "hook", "tool"), scripted, strict=True):
            assert (category in turn.unreported) == (time is None)
            assert 0.95 * (time or 0) <= measured[category] <= 1.25 * (time or 0) + 30, category

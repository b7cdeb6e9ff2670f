"""A command loads the price list and the tracer, which take longer than all the rest, only if it has to."""

import subprocess
import sys

import pytest

from tests.cli.made import recording, span, used

PROGRAM = """
import sys
from turntrace_cli.main import main
main(sys.argv[1:], standalone_mode=False)
print("loaded:", *sorted(sys.modules.keys() & {"genai_prices", "turntrace", "multiprocessing"}))
"""


@pytest.mark.parametrize("command", ["show", "stats", "advise"])
def test_a_recording_with_its_costs_and_no_cache_miss_needs_neither(command, tmp_path):
    root = span("interaction", 0, 100, keys={"session.id": "s"})
    recording(tmp_path, [span("llm_request", 0, 90, root, "gpt-4.1", used(5000, 10, **{"x.cost_usd": 0.01})), root])
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, command, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "loaded:"

"""The guide's dialect, installed as a package of its own."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from turntrace_analysis import Dialect

from tests.analysis.written import by, logged, time_of, usage_of
from tests.cli.made import raw

GUIDE = (Path(__file__).parents[2] / "docs/guides/dialect.md").read_text("utf-8")
SOURCE = re.search(r"^```python\n(.*?)^```", GUIDE, re.M | re.S)[1]


@pytest.fixture
def show(tmp_path):
    def show(source, text):
        (tmp_path / "acme_dialect.py").write_text(source)
        installed = tmp_path / "acme-1.dist-info"
        installed.mkdir()
        (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
        (installed / "entry_points.txt").write_text("[turntrace.dialects]\nacme = acme_dialect:dialect\n")
        command = [sys.executable, "-m", "turntrace_cli", "show", "--all", "--json", "-"]
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, input=text, env=env, capture_output=True, text=True)

    return show


def acme(hook):
    turn = raw("acme.turn", 0, 1000)
    think = raw("acme.think", 0, 500, turn, {"acme.model": "m", "acme.tokens.in": 9, "acme.tokens.out": 2})
    act = raw("acme.act", 700, 900, turn, {"acme.action": "pay", "acme.verdict": "Refused"})
    return by("acme.agent", turn, think, act) + logged("acme.agent", "acme.hook_done", 700, turn, hook)


def test_the_guides_dialect_reads_its_producer(show):
    [turn] = json.loads(show(SOURCE, acme({"hook": "lint", "duration_ms": 200})).stdout)["turns"]
    assert time_of(turn) == {"model": 500, "hook": 200, "tool": 200, "other": 100}
    assert (usage_of(turn), turn["unreported"]) == ((1, 9, 2), ["user"])
    assert [(node["name"], node["outcome"]) for node in turn["children"][1:]] == [
        ("lint", "completed"),
        ("pay", "denied"),
    ]


def test_a_dialect_that_raises_is_named_and_gives_no_answer(show):
    done = show(SOURCE, acme({"hook": "lint"}))
    assert (done.returncode, done.stdout) == (2, "")
    assert "The dialect acme cannot read the trace" in done.stderr


def test_a_dialect_that_cannot_be_loaded_is_named_and_the_others_work(show):
    done = show(
        "raise ImportError('broken')", by("app", raw("x", 0, 9, keys={"gen_ai.operation.name": "invoke_agent"}))
    )
    assert len(json.loads(done.stdout)["turns"]) == 1
    assert "the dialect acme (acme_dialect:dialect) cannot be loaded: broken" in done.stderr


def test_a_mistake_in_a_declaration_is_refused_at_once():
    with pytest.raises(ValueError, match="'tokens'"):
        Dialect("x", keys={"tokens": ["a"]})
    with pytest.raises(TypeError, match="needs a list"):
        Dialect("x", scopes="acme")


def test_the_guide_lists_every_argument():
    cells = re.findall(r"^\| (`.*?) \|", GUIDE.partition("| Argument |")[2].partition("\n\n")[0], re.M)
    assert set(re.findall(r"\w+", " ".join(cells))) == {field.name for field in dataclasses.fields(Dialect)}

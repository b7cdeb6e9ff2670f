"""`--label`, and the label `test` under pytest."""

import sys

import pytest
from hypothesis import HealthCheck, given, settings, strategies
from turntrace_cli.running.programs import Program
from turntrace_cli.running.recording import Recording

FOREIGN_TURN = """
    from opentelemetry import trace

    def foreign_turn():
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "theirs"}
        trace.get_tracer("framework").start_span("invoke_agent theirs", attributes=attributes).end()
    """


@pytest.fixture(autouse=True)
def framework(project):
    project.write("framework.py", FOREIGN_TURN)


def test_every_turn_gets_the_labels_whoever_wrote_its_root(project):
    code = "import framework, turns; framework.foreign_turn(); turns.turn('mine')"
    labels = ["--label", "note=50%2C a=b,c", "--label", "env=ci", "--label", "name=Zoë"]
    project.run(*labels, "python", "-c", code, TURNTRACE_LABELS="env=dev,release=42")
    expected = {"note": "50%2C a=b,c", "env": "ci", "name": "Zoë", "release": "42"}
    assert [turn["labels"] for turn in project.turns()] == [expected, expected]


@pytest.mark.parametrize("label", ["release", "=42"])
def test_a_label_that_is_no_pair_is_refused_before_anything_runs(project, label):
    result = project.run("--label", label, "python", "-c", "print('ran')")
    assert (result.returncode, result.stdout) == (2, "") and "KEY=VALUE" in result.stderr


def test_each_turn_under_pytest_is_labelled_with_its_test_on_every_worker(project):
    tests = """
        import subprocess, sys, threading, pytest
        from framework import foreign_turn
        from turns import turn

        @pytest.mark.parametrize("word", ["a, b", "c (d)"])
        def test_words(word):
            turn(word)

        def test_thread():
            thread = threading.Timer(0, turn, ["thread"])
            thread.start()
            thread.join()

        def test_process():
            subprocess.run([sys.executable, "-c", "from turns import turn; turn('process')"], check=True)

        def test_framework():
            foreign_turn()
        """
    result = project.run("pytest", "-n", "2", "-W", "error", project.write("test_it.py", tests))
    assert "5 passed" in result.stdout
    found = {turn["labels"]["test"]: [child["name"] for child in turn["children"]] for turn in project.turns()}
    assert found == {
        "test_it.py::test_words[a, b]": ["a, b"],
        "test_it.py::test_words[c (d)]": ["c (d)"],
        "test_it.py::test_thread": ["thread"],
        "test_it.py::test_process": ["process"],
        "test_it.py::test_framework": [],
    }


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(strategies.text("%,= +2Cé;'", max_size=12))
def test_a_labels_value_passes_through_the_environment_unchanged(tmp_path, text):
    labels = {"first": f"<{text}>", "second": "2"}
    recording = Recording(Program(sys.executable, [], None), labels, tmp_path / "journal")
    assert recording.config.settings["labels"] == labels

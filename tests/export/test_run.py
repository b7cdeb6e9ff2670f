import signal
import sys

import pytest

from tests.export.sandbox import finish, labels

TURN = "with interaction(), tool('mine'): pass\n"


def test_run_prints_only_this_runs_turns_and_keeps_arguments_output_and_exit_code(box):
    box.run("configure()\nwith interaction(), tool('earlier'): pass")
    script = box.write(TURN + "print(__name__, sys.argv)\nsys.exit(3)")
    result = box.turntrace("run", script, "-m", "--help", "--", "x")
    assert (result.returncode, result.stdout) == (3, "__main__ ['agent.py', '-m', '--help', '--', 'x']\n")
    assert "tool mine" in result.stderr and "earlier" not in result.stderr


@pytest.mark.parametrize("program", [["app/main.py"], ["-m", "app.main"], ["-m", "app"], ["app"]])
def test_a_program_runs_as_under_python_with_the_settings_above_it(box, program):
    code = TURN + "print(__name__, __package__, __file__, sys.argv, sys.path[0], sys.modules['__main__'].tool is tool)"
    box.write(code, "app/main.py")
    box.write(code, "app/__main__.py")
    box.write("", "app/__init__.py")
    (box.path / "pyproject.toml").write_text('[tool.turntrace]\nnamespace = "mine"')
    result = box.turntrace("run", *program, "-x")
    assert result.stdout == finish(box.spawn([*program, "-x"])).stdout != ""
    assert {span.name for span in box.spans()} == {"mine.interaction", "mine.tool"}


@pytest.mark.parametrize("code", ["def f():\n    raise KeyError(1)\nwith interaction(): f()", "def broken(:"])
def test_a_crash_is_reported_as_python_reports_it(box, code):
    script = box.write(code)
    result, plain = box.turntrace("run", script), finish(box.spawn([script]))
    assert result.returncode == plain.returncode == 1 and result.stderr.startswith(plain.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupted_run_prints_its_turn_and_dies_by_the_signal(box):
    result = box.turntrace("run", box.write("with interaction(), tool('mine'): raise KeyboardInterrupt"))
    assert result.returncode == -signal.SIGINT and "tool mine" in result.stderr and "aborted" in result.stderr


def test_turns_of_threads_exit_handlers_and_subprocesses_are_printed(box):
    box.write("configure()\ntool('child').end()", "elsewhere/child.py")
    script = box.write(
        """
        import atexit, subprocess, threading
        def turn(name):
            time.sleep(0.1)
            with interaction(), tool(name):
                pass
        atexit.register(turn, "at-exit")
        threading.Thread(target=turn, args=["thread"]).start()
        with interaction():
            subprocess.run([sys.executable, "child.py"], cwd="elsewhere", env=turntrace.child_env(), check=True)
        """
    )
    printed = box.turntrace("run", script).stderr
    assert all(f"tool {name}" in printed for name in ("child", "thread", "at-exit"))


@pytest.mark.parametrize("arguments", ["", "record_dir='mine'"])
def test_a_program_that_configures_itself_is_printed_and_delivered(box, collector, arguments):
    script = box.write(f"configure({arguments})\n{TURN}trace.get_tracer('library').start_span('foreign').end()")
    assert "tool mine" in box.turntrace("run", script, **collector.env).stderr
    assert labels(collector.spans) == ["foreign", "interaction", "mine"]


def test_c9_a_provider_that_the_program_sets_later_gets_its_spans_and_ours(box):
    script = box.write(
        """
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        interaction().end()
        class Unhashable(TracerProvider):  # as Logfire's is
            __hash__ = None
        provider, memory = Unhashable(), InMemorySpanExporter()
        provider.add_span_processor(export.SimpleSpanProcessor(memory))
        trace.set_tracer_provider(provider)
        with interaction(), tool("mine"):
            trace.get_tracer("app").start_span("theirs").end()
        print(*[span.name for span in memory.get_finished_spans()])
        """
    )
    result = box.turntrace("run", script)
    assert result.stdout == "theirs turntrace.tool turntrace.interaction\n" and "tool mine" in result.stderr
    assert labels(box.spans()) == ["interaction", "interaction", "mine", "theirs"]


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["missing.py"], {}, "no file 'missing.py'"),
        (["python", "agent.py"], {}, "without `python`"),
        (["-m", "json.missing"], {}, "no module 'json.missing'"),
        (["agent.py"], {"TURNTRACE_PHASE": "9"}, "TURNTRACE_PHASE"),
    ],
)
def test_what_cannot_run_gets_one_line(box, arguments, env, cause):
    box.write(TURN)
    result = box.turntrace("run", *arguments, **env)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2 and cause in message


def test_a_run_without_turns_says_how_to_get_some(box):
    result = box.turntrace("run", box.write(""))
    assert result.returncode == 0 and "turntrace.interaction()" in result.stderr

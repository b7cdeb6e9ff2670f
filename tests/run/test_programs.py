"""What `run` starts, and what it prints."""

import shutil
import subprocess
import sys
import sysconfig
import zipapp
from pathlib import Path

import pytest

from tests.run.project import needs_posix

TURN = "from turns import turn; turn('mine')\n"
OWN_TURN = "import sys, turntrace; turntrace.interaction().end()\n"


def test_only_this_runs_turns_are_printed_and_arguments_output_and_exit_code_are_kept(project):
    project.run(project.write("earlier.py", "from turns import turn; turn('earlier')"))
    script = project.write("agent.py", TURN + "import sys; print(__name__, sys.argv); sys.exit(3)")
    result = project.run(script, "-m", "--help", "--", "x")
    assert (result.returncode, result.stdout) == (3, "__main__ ['agent.py', '-m', '--help', '--', 'x']\n")
    assert "tool mine" in result.stderr and "earlier" not in result.stderr


@pytest.mark.parametrize("program", [["app/main.py"], ["-m", "app.main"], ["-m", "app"], ["app"], ["app.pyz"]])
def test_a_program_runs_as_under_python_with_the_settings_above_it(project, program):
    code = OWN_TURN + "print(__name__, __package__, __file__, sys.argv, sys.path)"
    project.write("app/main.py", code)
    project.write("app/__main__.py", code)
    project.write("app/__init__.py", "import turntrace")
    zipapp.create_archive(project.path / "app", project.path / "app.pyz")
    project.write("pyproject.toml", '[tool.turntrace]\nnamespace = "mine"\nrecord_dir = "kept"')
    assert project.run(*program, "-x").stdout == project.python(*program, "-x").stdout != ""
    (recording,) = (project.path / "kept").glob("*.jsonl")
    assert "mine.interaction" in recording.read_text()


@pytest.mark.parametrize("code", ["def f():\n    raise KeyError(1)\nf()", "def broken(:"])
def test_a_crash_is_reported_as_python_reports_it(project, code):
    script = project.write("agent.py", TURN + code)
    result, plain = project.run(script), project.python(script)
    assert result.returncode == plain.returncode == 1 and result.stderr.startswith(plain.stderr)


@needs_posix
@pytest.mark.parametrize("shebang", ["/usr/bin/env python3", sys.executable])
def test_an_executable_script_needs_no_suffix_and_no_activated_environment(project, shebang):
    project.write("agent", f"#!{shebang}\n{TURN}", executable=True)
    assert "tool mine" in project.run("./agent", PATH="/usr/bin:/bin").stderr


def test_a_command_of_our_environment_is_found_though_a_folder_has_its_name(project):
    project.write("pytest/test_it.py", "def test_it():\n    " + OWN_TURN)
    result = project.run("pytest", "-q", PATH="")
    assert "1 passed" in result.stdout and len(project.turns()) == 1


def test_turns_of_threads_and_exit_handlers_are_printed(project):
    code = """
        import atexit, threading
        from turns import turn
        atexit.register(turn, "at-exit")
        threading.Timer(0.1, turn, ["thread"]).start()
        """
    printed = project.run(project.write("agent.py", code)).stderr
    assert "tool thread" in printed and "tool at-exit" in printed


@pytest.mark.parametrize("arguments", ["", "record_dir='mine'"])
def test_a_program_that_configures_itself_is_printed(project, arguments):
    script = project.write("agent.py", f"import turntrace; turntrace.configure({arguments})\n{TURN}")
    assert project.run(script).stderr.count("└─ tool mine") == 1


def test_only_the_last_fifty_turns_are_printed(project):
    script = project.write("agent.py", "from turns import turn\nfor n in range(60): turn(f'n{n}.')")
    printed = project.run(script).stderr
    assert "tool n10." in printed and "tool n59." in printed and "tool n9." not in printed
    assert "The last 50 of 60 turns" in printed


@pytest.mark.parametrize(
    ("arguments", "env", "code", "cause"),
    [
        (["missing.py"], {}, 2, "no file 'missing.py'"),
        (["no-such-command"], {}, 127, "no script or command 'no-such-command'"),
        (["-m", "missing.module"], {}, 2, "no module 'missing.module'"),
        (["./tool.sh"], {}, 126, "cannot be executed"),
        (["empty"], {}, 2, "folder without a __main__.py"),
        (["agent.py"], {"TURNTRACE_PHASE": "9"}, 2, "TURNTRACE_PHASE"),
    ],
)
def test_what_cannot_run_gets_one_line(project, arguments, env, code, cause):
    project.write("agent.py", TURN)
    project.write("tool.sh", "#!/bin/sh")
    (project.path / "empty").mkdir()
    result = project.run(*arguments, **env)
    (message,) = result.stderr.splitlines()
    assert result.returncode == code and cause in message


@pytest.mark.parametrize(
    ("command", "env", "advice"),
    [
        (["python", "-c", "pass"], {}, "turntrace.interaction()"),
        (["python", "-c", TURN], {"OTEL_SDK_DISABLED": "true"}, "OTEL_SDK_DISABLED"),
        (["python", "-c", TURN], {"TURNTRACE_RECORD_DIR": "turns.py/below"}, "could not be written"),
        (["git", "--version"], {}, "--listen"),
    ],
)
def test_a_run_without_turns_says_how_to_get_some(project, command, env, advice):
    result = project.run(*command, **env)
    assert result.returncode == 0 and advice in result.stderr


@needs_posix
def test_a_python_without_turntrace_runs_as_if_we_were_not_there_and_is_named(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path / "other"], check=True)
    python = project.path / "other/bin/python"
    look = "import sys; print(sys.prefix, sys.path, sorted(sys.modules), len(sys.meta_path))"
    project.write("tool", f"#!{python}\n{look}", executable=True)
    for command in ([python, "-c", look], ["./tool"]):
        result = project.run(*command)
        assert result.stdout == subprocess.check_output(command, cwd=project.path, env=project.env, text=True)
        assert f"not installed for {python}" in result.stderr


@needs_posix
def test_an_older_python_that_shares_our_packages_runs_as_if_we_were_not_there(project):
    older = [path for minor in range(8, 15) if (path := shutil.which(f"python3.{minor}"))]
    python = next((path for path in older if not subprocess.run([path, "-V"], capture_output=True).returncode), None)
    if not python:
        pytest.skip("needs an older Python")
    packages = project.path / "packages"
    packages.mkdir()
    for file in Path(sysconfig.get_path("purelib")).glob("*turntrace*.*"):
        if file.is_file():
            shutil.copy(file, packages)
    look = "import site, sys; site.addsitedir('packages'); print([name for name in sys.modules if 'turntrace' in name])"
    result = project.run(python, "-c", look)
    assert result.stdout == "[]\n" and f"not installed for {python}" in result.stderr and "Error" not in result.stderr


def test_a_program_whose_imports_are_all_lazy_is_traced(project):
    code = """
        from opentelemetry import trace
        from turns import turn
        with trace.get_tracer("library").start_as_current_span("request"):
            turn("lazy")
        """
    result = project.run("python", "-X", "lazy_imports=all", project.write("agent.py", code))
    assert (result.returncode, project.tools()) == (0, ["lazy"]) and "turntrace:" not in result.stderr
    assert '"name":"request"' in "".join(file.read_text() for file in project.path.glob(".turntrace/*.jsonl"))


@pytest.mark.parametrize("then", ["", "work('main')"], ids=["nothing else is traced", "tracing starts later"])
def test_an_exit_handler_from_before_the_first_traceable_import_is_traced(project, then):
    code = f"""
        import atexit
        def work(name):
            from turns import turn
            turn(name)
        atexit.register(work, "at-exit")
        {then}
        """
    assert "tool at-exit" in project.run(project.write("agent.py", code)).stderr

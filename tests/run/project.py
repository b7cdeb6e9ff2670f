"""A folder of real programs, `turntrace run` on them, and the turns that it recorded."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import textwrap
import time

import pytest
import turntrace_analysis

TURNTRACE = [sys.executable, "-m", "turntrace_cli"]
TURNS = '''
import turntrace
from turntrace_tools import tool

def turn(name):
    """One turn with one tool."""
    with turntrace.interaction(), tool(name):
        pass
'''
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes and signals")


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def spans_of(node):
    """Every span of a turn's JSON."""
    for child in node.get("children", ()):
        yield child
        yield from spans_of(child)


def finish(process, given=None):
    out, err = process.communicate(given, timeout=200)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


class Project:
    """Its programs can `from turns import turn`."""

    def __init__(self, path):
        self.path = path
        theirs = ("OTEL_", "TURNTRACE_", "_TURNTRACE_", "TRACEPARENT", "PYTEST_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        self.env |= {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"], "no_proxy": "127.0.0.1"}
        self._processes = []
        self.write("turns.py", TURNS)

    def write(self, name, text, executable=False):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        if executable:
            file.chmod(0o755)
        return name

    def spawn(self, command, **env):
        """In a session of its own, so that a test can signal the whole group."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command, cwd=self.path, env=self.env | env, encoding="utf-8", start_new_session=True, **pipes
        )
        self._processes.append(process)
        return process

    def start(self, *arguments, **env):
        return self.spawn([*TURNTRACE, "run", *arguments], **env)

    def run(self, *arguments, **env):
        return finish(self.start(*arguments, **env))

    def python(self, *arguments, **env):
        return finish(self.spawn([sys.executable, *arguments], **env))

    def turns(self):
        return [turn.to_dict() for turn in turntrace_analysis.load(self.path / ".turntrace")]

    def tools(self):
        return sorted(span["name"] for turn in self.turns() for span in spans_of(turn) if span["type"] == "tool")

    def close(self):
        for process in self._processes:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
                process.communicate()

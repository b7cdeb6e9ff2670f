import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    """Run a program in a process and a folder of its own, free of this one's tracing settings."""

    def run(source, *, env=None, check=True, folder=tmp_path):
        script = folder / "program.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "TURNTRACE_", "TRACEPARENT"))}
        done = subprocess.run(
            [sys.executable, script], cwd=tmp_path, env=clean | (env or {}), capture_output=True, text=True, timeout=120
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run

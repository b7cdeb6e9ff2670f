"""gevent and eventlet, patched before or after `configure()`."""

import os
import signal
import sys

import pytest

from tests.export.sandbox import attributes, eventually, finish, labels

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")

PATCH = {
    "gevent": "from gevent import monkey, spawn\nmonkey.patch_all()\n",
    "eventlet": "from eventlet import monkey_patch, spawn\nmonkey_patch()\n",
}
CONFIGURE = "import turntrace\nturntrace.configure()\n"
AGENT = """
import os, time
from turntrace_tools import tool
if {forks} and (child := os.fork()):
    print(child, flush=True)
    os._exit(-os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
if not {forks}:
    print(os.getpid(), flush=True)
def work():
    for _ in range(100):
        with tool("quick"):
            time.sleep(0)
    with tool("stuck"):
        print("ready", flush=True)
        time.sleep(60)
spawn(work)
time.sleep(60)
"""


@pytest.mark.parametrize("library", PATCH)
@pytest.mark.parametrize("order", ["patched first", "configured first", "configured, patched and forked"])
def test_spans_are_delivered_as_the_agent_runs_and_at_sigterm(box, collector, library, order):
    pytest.importorskip(library)
    setup = PATCH[library] + CONFIGURE if order == "patched first" else CONFIGURE + PATCH[library]
    forks = "forked" in order
    (box.path / "agent.py").write_text(setup + AGENT.format(forks=forks))
    process = box.spawn(["agent.py"], **collector.env)
    pid = int(process.stdout.readline())
    assert process.stdout.readline() == "ready\n"
    eventually(lambda: len(collector.spans) == 100)
    os.kill(pid, signal.SIGTERM)
    result = finish(process)
    assert abs(result.returncode) == signal.SIGTERM and "turntrace: " not in result.stderr
    assert labels(collector.spans) == ["quick"] * 100 + ["stuck"]
    assert attributes(collector.spans[-1])["turntrace.outcome"] == "aborted" and collector.metrics


@pytest.mark.parametrize("library", PATCH)
@pytest.mark.parametrize("preloaded", ["", "import requests\n"], ids=["alone", "with requests imported before"])
def test_https_works_when_the_patch_comes_after_the_application_was_loaded(box, tls_collector, library, preloaded):
    pytest.importorskip(library)
    code = preloaded + CONFIGURE + PATCH[library] + "tool('a').end()\nturntrace.flush()\ninput()"
    box.start(code, **tls_collector.traces_env, **tls_collector.certificates)
    eventually(lambda: tls_collector.spans, seconds=20)

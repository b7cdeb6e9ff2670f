import http.client
import json
import os
import re
import subprocess
import sys
import time

import pytest
from turntrace_analysis import decode

CLEAN = {key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "TURNTRACE_", "TRACEPARENT"))}


class Listener:
    """`turntrace listen` in a process of its own, on a free port."""

    def __init__(self, folder, *options, stdout=None):
        self.folder, self._out, self._err = folder / ".turntrace", folder / "stdout", folder / "stderr"
        command = [sys.executable, "-m", "turntrace_cli", "listen", "--port", "0", *options]
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(command, cwd=folder, env=CLEAN, stdout=stdout or out, stderr=err)
        self.wait_for(lambda: "Ctrl-C" in self.said)
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.said)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def printed(self):
        return self._out.read_text(encoding="utf-8")

    @property
    def said(self):
        return self._err.read_text(encoding="utf-8")

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None, self.said
            time.sleep(0.02)

    def post(self, body, headers=None, path="/v1/traces", method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    def recorded(self):
        return [record for file in sorted(self.folder.glob("*.jsonl")) for record in decode(file.read_bytes())]


@pytest.fixture
def listen(tmp_path):
    started = []

    def start(*options, **keywords):
        started.append(Listener(tmp_path, *options, **keywords))
        return started[-1]

    yield start
    for listener in started:
        listener.process.kill()
        listener.process.wait()
        assert "Traceback" not in listener.said


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    listener = Listener(tmp_path_factory.mktemp("listen"), "--capture-content")
    yield listener
    listener.process.kill()
    listener.process.wait()
    assert "Traceback" not in listener.said

"""Sends a turn through rotel, a real collector, and reads it back through `listen`. `make backends` runs it."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from turntrace_export import otlp

from tests.export.sandbox import eventually
from tests.listen.conftest import Listener

EXAMPLE = Path(__file__).parents[2] / "examples/coding_agent.py"
PORTS = {"http/protobuf": 14318, "grpc": 14317}
LISTEN_GRPC_PORT = 14400


def is_open(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def start_rotel(options, folder):
    environment = Path(os.environ["ROTEL_ENVIRONMENT"]).absolute()
    [binary] = environment.glob("lib/*/site-packages/rotel/rotel-agent")
    libraries = (environment / "bin/python").resolve().parents[1] / "lib"
    return subprocess.Popen([binary, "start", *options], env={"LD_LIBRARY_PATH": str(libraries)}, cwd=folder)


@pytest.fixture(params=["http", "grpc"], ids=["on by http", "on by grpc"])
def listener(request, tmp_path):
    """`turntrace listen`, with rotel in front of it."""
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "the ports are fixed, so this needs a network namespace of its own: run `make backends`"
    (folder := tmp_path / "listen").mkdir()
    listener = Listener(folder, "--quiet", "--grpc-port", str(LISTEN_GRPC_PORT))
    onward = listener.url if request.param == "http" else f"http://127.0.0.1:{LISTEN_GRPC_PORT}"
    options = {
        "--otlp-http-endpoint": f"127.0.0.1:{PORTS['http/protobuf']}",
        "--otlp-grpc-endpoint": f"127.0.0.1:{PORTS['grpc']}",
        "--exporter": "otlp",
        "--otlp-exporter-endpoint": onward,
        "--otlp-exporter-protocol": request.param,
    }
    words = [word for option in options.items() for word in option]
    rotel = start_rotel(words, tmp_path)
    try:
        eventually(lambda: all(map(is_open, PORTS.values())))
        yield listener
    finally:
        for process in rotel, listener.process:
            process.kill()
            process.wait()


def requests_in(folder, pattern):
    lines = (line for file in folder.glob(pattern) for line in file.read_bytes().splitlines(keepends=True))
    return [request for line in lines if line.endswith(b"\n") for request in otlp.decode_json(line)]


def spans_in(folder):
    return {span.span_id: span for request in requests_in(folder, "*.jsonl") for span in request.spans()}


@pytest.mark.parametrize("protocol", PORTS)
@pytest.mark.parametrize("sender", ["the agent", "send"])
def test_every_span_comes_back_as_it_was_recorded(listener, tmp_path, protocol, sender):
    recording = {"TURNTRACE_RECORD_DIR": str(recorded := tmp_path / "recorded")}
    to_rotel = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{PORTS[protocol]}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    run = {"cwd": tmp_path, "check": True, "stderr": subprocess.PIPE}
    env = recording if sender == "send" else recording | to_rotel
    assert not subprocess.run([sys.executable, EXAMPLE], env=env, **run).stderr
    if sender == "send":
        subprocess.run([sys.executable, "-m", "turntrace_cli", "send", recorded], env=to_rotel, **run)

    ours = spans_in(recorded)
    assert len(ours) > 30
    eventually(lambda: len(spans_in(listener.folder)) == len(ours))
    assert spans_in(listener.folder) == ours
    if sender == "the agent":
        logs = eventually(lambda: [log for each in requests_in(listener.folder, "*.logs") for log in each.logs()])
        assert "turntrace.hook_call" in {log.event_name for log in logs} and {log.span_id for log in logs} <= set(ours)

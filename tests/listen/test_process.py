import json
import os
import signal
import socket
import subprocess

import pytest
from click.testing import CliRunner
from turntrace_cli.main import main

from tests.report.traces import Traces, long_turn, session

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and file modes")


@posix
def test_what_was_answered_survives_a_kill_in_private_files(listen):
    listener = listen()
    assert listener.post(session().request())[0] == 200
    listener.process.kill()
    assert len(listener.recorded()) == 17
    (file,) = listener.folder.glob("listen-*.jsonl")
    assert (listener.folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_prints_the_turns_that_are_left_and_exits_cleanly(listen, name):
    listener = listen()
    listener.post(session().request())
    listener.process.send_signal(getattr(signal, name))
    assert listener.process.wait(60) == 0
    assert listener.printed.count(" went to ") == 3 and "Recorded 17 spans." in listener.said


@posix
def test_a_request_that_arrived_before_a_signal_is_answered(listen):
    listener, body = listen(), json.dumps(session().request()).encode()
    with socket.create_connection(("127.0.0.1", listener.port)) as connection:
        head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in connection.recv(1000)
        connection.sendall(body)
        listener.process.terminate()
        assert b" 200 " in connection.recv(1000)
    assert listener.process.wait(60) == 0 and len(listener.recorded()) == 17


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(main, ["listen", "--port", str(port), "--record-dir", str(tmp_path)])
    assert result.exit_code == 1 and f"port {port}: it is in use" in result.stderr


def test_spans_that_cannot_be_written_are_to_be_sent_again(listen):
    listener = listen("--quiet")
    listener.folder.write_text("in the way")
    assert listener.post(session().request())[0] == 503
    listener.folder.unlink()
    assert listener.post(session().request())[0] == 200
    assert len(listener.recorded()) == 17 and "could not be written" in listener.said


def test_the_folder_stays_under_its_cap(listen):
    listener = listen("--record-max-gb", "0.0001", "--quiet")
    for _ in range(40):
        assert listener.post(session().request())[0] == 200
    assert 50_000 < sum(file.stat().st_size for file in listener.folder.glob("*.jsonl")) <= 100_000
    assert listener.said.count("oldest recordings") == 1 and not listener.printed


@posix
@pytest.mark.parametrize("is_closed", [True, False])
def test_output_that_nobody_reads_stops_neither_the_recording_nor_the_exit(listen, is_closed):
    listener = listen(stdout=subprocess.PIPE)
    if is_closed:
        listener.process.stdout.close()
    traces = Traces()
    for number in range(1000):  # far more text than a pipe holds
        traces.add(None, "interaction", "coder", number, number + 1)
    assert listener.post(traces.request())[0] == 200
    if not is_closed:
        listener.process.stdout.read(1)
    assert listener.post(long_turn(8).request())[0] == 200
    listener.process.terminate()
    assert listener.process.wait(60) == 0 and len(listener.recorded()) == 1009
    listener.process.stdout.close()

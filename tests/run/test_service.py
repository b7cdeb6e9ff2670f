"""A real FastAPI service on two workers: an MCP tool, an approval across two requests, and a 429."""

import contextlib
import http.client
import json
import signal
import time
from pathlib import Path

import pytest

from examples.scripted_model import Call, Reply, ScriptedModel
from tests.run.project import TURNTRACE, eventually, finish, free_port, needs_posix, spans_of

pytest.importorskip("fastapi")
pytest.importorskip("agents")

SCRIPT = {
    "Weather in Zanzibar?": [Reply(calls=[Call("forecast", city="Zanzibar")]), Reply("Wet.", failures=[429])],
    "Book Zanzibar": [Reply(calls=[Call("book", city="Zanzibar")]), Reply("Done.")],
}
APPROVAL_SECONDS = 0.5


def post(connection, path, **body):
    connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
    return json.load(connection.getresponse())


def connect_to_each_worker(port):
    """A connection that is kept alive stays with its worker."""
    by_worker = {}

    def found_both():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        with contextlib.suppress(ConnectionError):
            if by_worker.setdefault(post(connection, "/worker")["worker"], connection) is not connection:
                connection.close()
        return len(by_worker) == 2

    eventually(found_both)
    return by_worker.values()


@needs_posix
def test_a_service_on_two_workers_shows_the_true_turns(project):
    port = free_port()
    options = ["--workers", "2", "--port", str(port), "--app-dir", Path(__file__).with_name("service")]
    patience = ["--timeout-keep-alive", "300", "--timeout-worker-healthcheck", "300", "--log-level", "error"]
    with ScriptedModel(SCRIPT) as model:
        process = project.start(
            "uvicorn", "service:app", *options, *patience, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="unused"
        )
        one, other = connect_to_each_worker(port)
        with contextlib.closing(one), contextlib.closing(other):
            assert post(other, "/ask", prompt="Weather in Zanzibar?", user="ann")["text"] == "Wet."
            paused = post(one, "/ask", prompt="Book Zanzibar", user="bob")
            time.sleep(APPROVAL_SECONDS)
            assert post(other, "/approve", state=paused["state"])["text"] == "Done."
        process.send_signal(signal.SIGTERM)
        printed = finish(process).stderr

    weather, booking = project.turns()
    for turn, session, tool in (weather, "ann", "forecast"), (booking, "bob", "book"):
        assert (turn["session_id"], turn["outcome"]) == (session, "completed")
        assert [turn["usage"][key] for key in ("model_calls", "input_tokens", "output_tokens")] == [2, 200, 20]
        assert [span["name"] for span in spans_of(turn) if span["type"] == "tool"] == [tool]
        assert turn["trace_id"] in printed
    assert weather["time_ms"]["tool"] >= 200 and weather["time_ms"]["user"] == 0
    assert weather["model_ms"]["retry"] >= 10 and booking["model_ms"]["retry"] == 0
    assert booking["time_ms"]["user"] >= APPROVAL_SECONDS * 1000

    recorded = "".join(file.read_text() for file in project.path.glob(".turntrace/*"))
    assert '"tools/call forecast"' in recorded, "the MCP server was not traced"
    assert "Zanzibar" not in recorded and "monsoon" not in recorded
    assert finish(project.spawn([*TURNTRACE, "check"])).returncode == 0

import gzip
import json
import re
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from google.rpc.status_pb2 import Status
from turntrace_cli.commands.listen import command
from turntrace_cli.receiver.intake import MAX_BODY_BYTES
from turntrace_export.otlp import plain

from tests.report.traces import Traces, long_turn, session

BODY = json.dumps(session().request()).encode()
PROTOBUF = {"Content-Type": "application/x-protobuf"}
GZIP = {"Content-Encoding": "gzip"}
REFUSED = {
    "a page's request": (403, BODY, {"Origin": "http://page.example"}),
    "a local page's request": (403, BODY, {"Origin": "http://localhost:3000"}),
    "a sandboxed page's request": (403, BODY, {"Origin": "null"}),
    "a page's request without Origin": (403, BODY, {"Sec-Fetch-Site": "cross-site"}),
    "a rebound name": (403, BODY, {"Host": "page.example:4318"}),
    "a name that begins like ours": (403, BODY, {"Host": "localhost.page.example"}),
    "a form": (415, BODY, {"Content-Type": "text/plain"}),
    "an unknown packing": (415, BODY, {"Content-Encoding": "br"}),
    "another path": (404, BODY, {}, "/"),
    "another method": (405, b"", {}, "/v1/traces", "GET"),
    "a large body, by its header alone": (413, b"", {"Content-Length": str(MAX_BODY_BYTES + 1)}),
    "torn JSON": (400, BODY[:-9], {}),
    "torn gzip": (400, gzip.compress(BODY)[:-9], GZIP),
    "no gzip": (400, BODY, GZIP),
    "a list": (400, b"[1]", {}),
    "other JSON": (400, b'{"resource_spans": []}', {}),
    "a number for spans": (400, b'{"resourceSpans": [{"scopeSpans": [{"spans": 1}]}]}', {}),
    "a word for a time": (400, BODY.replace(b'"1700000000000000000"', b'"noon"'), {}),
    "endless nesting": (400, b"[" * 200_000, {}),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_request_is_refused_with_a_reason_and_records_nothing(shared, case):
    status, *request = REFUSED[case]
    before = len(shared.recorded())
    answer = shared.post(*request)
    assert answer[0] == status and json.loads(answer[1])["message"]
    assert len(shared.recorded()) == before and f"({status})" in shared.said


def test_a_refusal_of_protobuf_is_in_protobuf(shared):
    status, body = shared.post(BODY, PROTOBUF)
    assert status == 400 and "not an OTLP trace request" in Status.FromString(body).message


def test_a_large_body_of_unstated_length_is_refused(shared):
    assert shared.post(iter([b" " * 2**20] * 65))[0] == 413


@pytest.mark.parametrize(("encoding", "bits"), [("gzip", 31), ("deflate", 15)])
def test_a_bomb_is_not_unpacked(shared, encoding, bits):
    packer = zlib.compressobj(1, wbits=bits)
    bomb = b"".join(packer.compress(bytes(2**20)) for _ in range(400)) + packer.flush()
    assert shared.post(bomb, {"Content-Encoding": encoding})[0] == 413
    status = Path(f"/proc/{shared.process.pid}/status")
    if status.exists():
        assert int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) < 300 * 1024


def test_logs_metrics_and_empty_requests_are_accepted_and_dropped(shared):
    before = len(shared.recorded())
    assert shared.post({"resourceLogs": []}, path="/v1/logs") == (200, b"{}")
    assert shared.post(b"", PROTOBUF, "/v1/metrics") == (200, b"")
    assert shared.post({}) == (200, b"{}")
    assert shared.post(b"", PROTOBUF) == (200, b"")
    assert len(shared.recorded()) == before


def test_an_odd_span_costs_no_other(shared):
    traces = Traces()
    turn = traces.add(None, "interaction", "odd", 0, 1, {"half": "a\ud83d"})
    turn["attributes"].append({"key": "nan", "value": {"doubleValue": float("nan")}})
    traces.add(turn, "tool", "nameless", 0, 1, spanId="")
    status, body = shared.post(b"\xef\xbb\xbf" + json.dumps(traces.request(), indent=2).encode())
    assert (status, json.loads(body)["partialSuccess"]["rejectedSpans"]) == (200, "1")
    assert plain(shared.recorded()[-1].attributes)["half"] == "a?"


def test_a_grpc_sender_is_explained_and_a_vanished_one_survived(shared):
    with socket.create_connection(("127.0.0.1", shared.port)) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes(9))
        shared.wait_for(lambda: "not gRPC" in shared.said)
    with socket.create_connection(("127.0.0.1", shared.port)) as connection:
        head = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99"
        connection.sendall(head + b"\r\n\r\n{")
    assert shared.post({})[0] == 200


def test_it_listens_on_loopback_alone(shared):
    connections = psutil.Process(shared.process.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} - {"::1"} == {"127.0.0.1"}


def test_many_senders_at_once_lose_nothing(shared):
    before, request = len(shared.recorded()), long_turn(1200).request()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: shared.post(request)[0], range(8))) == {200}
    assert len(shared.recorded()) == before + 8 * 1201


def test_the_manual_lists_the_options_the_answers_and_the_limit():
    manual = (Path(__file__).parents[2] / "docs/listen.md").read_text(encoding="utf-8")
    options = {name for each in command.params for name in each.opts + each.secondary_opts if name.startswith("--")}
    commands = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    section = commands.partition("## listen\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"`(--[\w-]+)", section)) == options
    statuses = {200, 503, *(case[0] for case in REFUSED.values())}
    assert set(map(int, re.findall(r"^\| (\d{3}) \|", manual, re.MULTILINE))) == statuses
    assert all(f"{MAX_BODY_BYTES >> 20} MiB" in text for text in (manual, command.help))

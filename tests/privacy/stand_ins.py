"""Servers on loopback that answer real clients with the errors of real services, quoting what they were sent."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Http(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        errors = {"429": "rate_limit_exceeded", "400": "context_length_exceeded"}
        first = self.path.split("/")[1]
        if first == "slow":
            self.rfile.read(1)  # until the client gives up
            return
        if first == "ok":
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": sent[-2000:]}}
            usage = {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}
            status, body = 200, {"id": "c1", "model": "gpt-4o", "created": 1, "choices": [choice], "usage": usage}
        elif first in errors:
            status, body = int(first), {"error": {"message": f"You sent {sent}", "code": errors[first]}}
        else:
            status, body = 404, {}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def http():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Http)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def _serve_once(talk):
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=lambda: talk(server.accept()[0]), daemon=True).start()
    return server.getsockname()[1]


def redis():
    def talk(connection):
        while sent := connection.recv(65536):
            answer = b"-WRONGTYPE wrong kind of value\r\n" if b"LPUSH" in sent else b"+OK\r\n"
            connection.sendall(answer * sent.count(b"*"))

    return _serve_once(talk)


def postgres():
    def message(kind, body):
        return kind + struct.pack("!i", len(body) + 4) + body

    def talk(connection):
        connection.recv(65536)
        ready = message(b"Z", b"I")
        connection.sendall(message(b"R", bytes(4)) + message(b"S", b"client_encoding\0UTF8\0") + ready)
        row = connection.recv(65536)[5:-1]
        fields = b"SERROR\0C23514\0Mnew row violates check constraint\0DFailing row contains (%b).\0\0" % row
        connection.sendall(message(b"E", fields) + ready)
        connection.recv(65536)

    return _serve_once(talk)

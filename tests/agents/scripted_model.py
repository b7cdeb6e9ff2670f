"""A model on loopback that follows a script, in the four wire formats that the coding agents speak.

A prompt names its script with a word such as SCRIPT_shell. Each request for that script gets the next answer.
"""

import contextlib
import json
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    seconds: float
    tokens: tuple = (0, 0, 0)  # input, of which cached, output
    calls: tuple = ()  # names of the agent's `tools`, each with one argument
    status: int = 200


DONE = Answer(0.6, (1400, 1000, 30))
ASIDE = Answer(0.1, (11, 0, 3))  # for titles, memory and whatever else an agent asks of its own accord
SCRIPTS = {
    "shell": [Answer(1, (1200, 200, 50), [("shell", "sleep 1.5")]), DONE],
    "failing": [Answer(0.5, (1200, 200, 50), [("shell", "sleep 1; exit 3"), ("read", "/no/such/file")]), DONE],
    "retry": [Answer(0.3, status=500), Answer(0.3, status=500), DONE],
    "refused": [Answer(0.3, status=400)] * 5,
    "subagent": [Answer(0.5, (3000, 0, 40), [("subagent", "SCRIPT_child")]), DONE],
    "child": [Answer(0.8, (500, 0, 25), [("shell", "sleep 1")]), Answer(0.4, (600, 500, 15))],
}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, tools):
        """`tools` maps `shell`, `read` and `subagent` to a function that gives the agent's own name and arguments."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tools = tools
        self.given = []
        self._asked = Counter()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request):
        messages = request.get("messages") or request.get("input") or request.get("contents") or []
        said = json.dumps(
            [each for each in messages if each.get("role") == "user" or each.get("type") == "agent_message"]
        )
        names = re.findall(r"SCRIPT_([a-z]+)", said) if request.get("tools") else []
        with self._lock:
            answer = ASIDE
            if names:
                script, step = SCRIPTS[names[-1]], self._asked[names[-1]]
                self._asked[names[-1]] += 1
                answer = script[step] if step < len(script) else ASIDE
            self.given.append(answer)
            return len(self.given), answer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        write = next((write for ending, write in _FORMATS.items() if path.endswith(ending)), None)
        if write is None:
            return self.do_GET()
        number, answer = self.server.answer(request)
        time.sleep(answer.seconds)
        if answer.status != 200:
            error = {"code": answer.status, "type": "api_error", "message": "scripted failure"}
            return self._send(answer.status, "application/json", json.dumps({"type": "error", "error": error}))
        calls = [
            (f"call_{number}_{at}", *self.server.tools[tool](what)) for at, (tool, what) in enumerate(answer.calls)
        ]
        whole, events = write(f"answer_{number}", request.get("model"), calls, *answer.tokens)
        if not request.get("stream") and "stream" not in path:
            return self._send(200, "application/json", json.dumps(whole))
        lines = [
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n" for each in events
        ]
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, type, text):
        self.send_response(status)
        self.send_header("Content-Type", type)
        self.send_header("Content-Length", str(len(text)))
        with contextlib.suppress(ConnectionError):  # an agent may exit before its subagent is answered
            self.end_headers()
            self.wfile.write(text.encode())


def _anthropic(id, model, calls, given, cached, output):
    blocks = [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    blocks = blocks or [{"type": "text", "text": "done"}]
    usage = {"input_tokens": given - cached, "cache_read_input_tokens": cached, "output_tokens": output}
    message = {"id": id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    events = [{"type": "message_start", "message": message}]
    for index, block in enumerate(blocks):
        if calls:
            start, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            start, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return message | ending | {"content": blocks}, events


def _chat(id, model, calls, given, cached, output):
    message = {"role": "assistant", "content": None if calls else "done"}
    if calls:
        message["tool_calls"] = [
            {"index": at, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for at, (id, name, arguments) in enumerate(calls)
        ]
    usage = {"prompt_tokens": given, "completion_tokens": output, "total_tokens": given + output}
    usage["prompt_tokens_details"] = {"cached_tokens": cached}
    head = {"id": id, "created": 1, "model": model}
    ending = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    events = [
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [ending | {"delta": {}}], "usage": usage},
    ]
    return head | {"choices": [ending | {"message": message}], "usage": usage}, events


def _responses(id, model, calls, given, cached, output):
    items = []
    for call_id, full_name, arguments in calls:
        namespace, _, name = full_name.rpartition(".")
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        items.append(item | {"namespace": namespace} if namespace else item)
    items = items or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}]
    usage = {"input_tokens": given, "output_tokens": output, "total_tokens": given + output}
    usage["input_tokens_details"] = {"cached_tokens": cached}
    response = {"id": id, "model": model, "output": items, "usage": usage}
    return response, [
        {"type": "response.created", "response": {"id": id}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response},
    ]


def _gemini(id, model, calls, given, cached, output):
    parts = [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls] or [{"text": "done"}]
    usage = {"promptTokenCount": given, "cachedContentTokenCount": cached, "candidatesTokenCount": output}
    response = {
        "responseId": id,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": given + output},
    }
    return response, [response]


_FORMATS = {"/messages": _anthropic, "/chat/completions": _chat, "/responses": _responses, "enerateContent": _gemini}

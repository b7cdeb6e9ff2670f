"""A scripted stand-in for a model, on loopback. There is no model here: every reply is written out beforehand.

It speaks OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini's generateContent, streamed or not,
to the real clients:

    script = {"List the files": [Reply(calls=[Call("bash", command="ls")]), Reply("There are three.")]}
    with ScriptedModel(script) as model:
        client = openai.OpenAI(base_url=model.url, api_key="unused")

The last prompt in a request picks a list of replies, and the number of replies since that prompt picks one of them.
The server remembers nothing, so a conversation can go on in another process.
"""

import contextlib
import json
import re
import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Call:
    """A tool call that the model asks for."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    delay: float = 0  # seconds before the first byte
    chunk_delay: float = 0  # seconds between the events of a stream
    failures: Sequence[int] = ()  # the HTTP status of the client's first attempt, second attempt, ...
    break_after: int | None = None  # a stream fails after this many events
    input_tokens: int = 100  # includes the cached ones
    output_tokens: int = 10  # includes the reasoning
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # of those written; only Anthropic reports it
    reasoning_tokens: int = 0


class ScriptedModel(ThreadingHTTPServer):
    """`script` maps each prompt to its replies, of which the last repeats. Or it is a function from request to reply.

    `requests` keeps each body and its headers.
    """

    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = script, []
        self.anthropic_url = self.gemini_url = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.anthropic_url}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((request, dict(self.headers)))
        reply = choose(self.server.script, request)
        status, headers, parts = respond(reply, self.path, request, int(self.headers["x-stainless-retry-count"] or 0))
        time.sleep(reply.delay)
        with contextlib.suppress(ConnectionError):  # the client may hang up early
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for part in parts:
                self.wfile.write(part)
                time.sleep(reply.chunk_delay)

    def log_message(self, *details):
        pass


def choose(script, request):
    if callable(script):
        return script(request)
    history = request.get("messages") or request.get("input") or request.get("contents") or ""
    prompt, step, was_model = history if isinstance(history, str) else "", 0, False
    for item in () if isinstance(history, str) else history:
        is_model = item.get("role") in ("assistant", "model") or item.get("type") in ("function_call", "reasoning")
        step += is_model and not was_model
        was_model, content = is_model, item.get("content") or item.get("parts") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        if item.get("role") == "user" and text:
            prompt, step = text, 0
    replies = script.get(prompt) or [Reply("The script has no reply to this prompt.", failures=[400] * 9)]
    return replies[min(step, len(replies) - 1)]


def respond(reply, path, request, retries=0):
    """The status, the headers and the parts of the body."""
    if retries < len(reply.failures):
        error = {"type": "error", "error": {"type": "api_error", "message": f"Scripted failure. {reply.text}"}}
        headers = {"content-type": "application/json", "retry-after-ms": "10"}
        return reply.failures[retries], headers, [json.dumps(error).encode()]
    if gemini := re.search(r"models/(.+):(generateContent|streamGenerateContent)", path):
        dialect, request = _gemini, {"model": gemini[1], "stream": gemini[2] == "streamGenerateContent"}
    else:
        dialect = _chat if "/chat/completions" in path else _responses if "/responses" in path else _messages
    whole, events = dialect(reply, request)
    if not request.get("stream"):
        return 200, {"content-type": "application/json"}, [json.dumps(whole).encode()]
    if reply.break_after is not None:
        events[reply.break_after :] = [{"type": "error", "error": {"type": "api_error", "message": "Scripted break."}}]
    parts = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    parts += ["data: [DONE]\n\n"] if dialect is _chat else []
    return 200, {"content-type": "text/event-stream"}, [part.encode() for part in parts]


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _words(text):
    return re.findall(r"\S+\s*|\s+", text)


def _chat(reply, request):
    head = {"id": _id("chatcmpl"), "created": int(time.time()), "model": request["model"]}
    calls = [
        {"id": _id("call"), "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None, **({"tool_calls": calls} if calls else {})}
    finish = "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "prompt_tokens_details": _cached(reply),
        "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
    }
    deltas = [{"role": "assistant"}, *({"content": word} for word in _words(reply.text))]
    for index, call in enumerate(calls):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": call["function"]["arguments"]}}]})
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else finish}]}
        for delta in [*deltas, {}]
    ]
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def _cached(reply):
    return {"cached_tokens": reply.cache_read_tokens, "cache_write_tokens": reply.cache_write_tokens}


def _responses(reply, request):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    items = [{"type": "message", "id": _id("msg"), "role": "assistant", "content": [part]}] if reply.text else []
    for call in reply.calls:
        ids = {"id": _id("fc"), "call_id": _id("call")}
        items.append({"type": "function_call", **ids, "name": call.name, "arguments": json.dumps(call.arguments)})
    items = [{**item, "status": "completed"} for item in items]
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "input_tokens_details": _cached(reply),
        "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
    }
    head = {"id": _id("resp"), "object": "response", "created_at": int(time.time()), "model": request["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = {**head, "status": "completed", "output": items, "usage": usage}

    events = [("created", {"response": {**head, "status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append(("output_item.added", {**at, "item": {**item, **empty, "status": "in_progress"}}))
        if item["type"] == "message":
            within = {**at, "content_index": 0, "logprobs": []}
            events.append(("content_part.added", {**within, "part": {**part, "text": ""}}))
            events += [("output_text.delta", {**within, "delta": word}) for word in _words(reply.text)]
            events.append(("output_text.done", {**within, "text": reply.text}))
            events.append(("content_part.done", {**within, "part": part}))
        else:
            events.append(("function_call_arguments.delta", {**at, "delta": item["arguments"]}))
            events.append(
                ("function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]})
            )
        events.append(("output_item.done", {**at, "item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)]


def _messages(reply, request):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [{"type": "tool_use", "id": _id("toolu"), "name": c.name, "input": c.arguments} for c in reply.calls]
    inputs = {
        "input_tokens": reply.input_tokens - reply.cache_read_tokens - reply.cache_write_tokens,
        "cache_read_input_tokens": reply.cache_read_tokens,
        "cache_creation_input_tokens": reply.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": reply.cache_write_tokens - reply.cache_write_1h_tokens,
            "ephemeral_1h_input_tokens": reply.cache_write_1h_tokens,
        },
    }
    outputs = {
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
    }
    head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": request["model"]}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}

    events = [{"type": "message_start", "message": {**head, "content": [], "usage": {**inputs, "output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": word} for word in _words(reply.text)]
        else:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": outputs}, {"type": "message_stop"}]
    return {**head, **stop, "content": blocks, "usage": {**inputs, **outputs}}, events


def _gemini(reply, request):
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
    usage = {
        "promptTokenCount": reply.input_tokens,
        "cachedContentTokenCount": reply.cache_read_tokens,
        "candidatesTokenCount": reply.output_tokens - reply.reasoning_tokens,
        "thoughtsTokenCount": reply.reasoning_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }
    head = {"responseId": _id("response"), "modelVersion": request["model"]}

    def response(parts, is_last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not is_last:
            return {**head, "candidates": [candidate]}
        return {**head, "candidates": [{**candidate, "finishReason": "STOP"}], "usageMetadata": usage}

    pieces = [[{"text": word}] for word in _words(reply.text)] + ([calls] if calls else [])
    events = [response(parts, number == len(pieces)) for number, parts in enumerate(pieces, 1)]
    return response(([{"text": reply.text}] if reply.text else []) + calls, is_last=True), events

"""A stand-in for the Claude Code process behind the Claude Agent SDK, so that a step costs only what the SDK adds.

It sends what the real one does for a model call and a tool call, and calls the hooks that were registered.
"""

import asyncio
import itertools
import json

from claude_agent_sdk import Transport

SESSION, MODEL = "4f1c0c1e-0000-4000-8000-000000000000", "claude-sonnet-4-5"
USAGE = {"input_tokens": 400, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 0, "output_tokens": 10}


class ScriptedClaude(Transport):
    def __init__(self, steps, on_step):
        self._steps, self._on_step = steps, on_step
        self._input, self._ids, self._hooks = asyncio.Queue(), itertools.count(), {}

    async def connect(self):
        pass

    async def end_input(self):
        pass

    async def close(self):
        pass

    def is_ready(self):
        return True

    async def write(self, data):
        self._input.put_nowait(json.loads(data))

    async def read_messages(self):
        initialize = await self._input.get()
        self._hooks = initialize["request"].get("hooks") or {}
        answer = {"subtype": "success", "request_id": initialize["request_id"], "response": {}}
        yield {"type": "control_response", "response": answer}
        await self._input.get()  # the prompt
        for message in self._turn():
            yield {"session_id": SESSION, "uuid": f"uuid-{next(self._ids)}", "parent_tool_use_id": None, **message}
            if message["type"] == "control_request":
                await self._input.get()

    def _turn(self):
        yield {"type": "system", "subtype": "init", "model": MODEL}
        yield from self._call_hooks("UserPromptSubmit", prompt="Fix the test.")
        for step in range(self._steps):
            self._on_step(step)
            call = {"type": "tool_use", "id": f"toolu_{step}", "name": "Read", "input": {"path": "test_app.py"}}
            block = call if step < self._steps - 1 else {"type": "text", "text": "word " * 30}
            answer = {"id": f"msg_{step}", "role": "assistant", "model": MODEL, "content": [block], "usage": USAGE}
            yield {"type": "assistant", "message": answer}
            if block is call:
                about = {"tool_name": "Read", "tool_input": call["input"], "tool_use_id": call["id"]}
                yield from self._call_hooks("PreToolUse", **about)
                yield from self._call_hooks("PostToolUse", **about, tool_response="def test_app(): ...")
                result = {"type": "tool_result", "tool_use_id": call["id"], "content": "def test_app(): ..."}
                yield {"type": "user", "message": {"role": "user", "content": [result]}}
        yield from self._call_hooks("Stop", stop_hook_active=False)
        totals = {"usage": {kind: count * self._steps for kind, count in USAGE.items()}, "num_turns": self._steps}
        yield {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "duration_ms": 1,
            "duration_api_ms": 1,
        } | totals

    def _call_hooks(self, event, **about):
        for matcher in self._hooks.get(event, ()):
            for callback in matcher["hookCallbackIds"]:
                given = {"hook_event_name": event, "session_id": SESSION, "transcript_path": "", "cwd": "", **about}
                request = {"callback_id": callback, "input": given, "tool_use_id": about.get("tool_use_id")}
                request["subtype"] = "hook_callback"
                yield {"type": "control_request", "request_id": f"request-{next(self._ids)}", "request": request}

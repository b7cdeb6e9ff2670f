"""What the Messages API says about a call."""

from collections import defaultdict
from typing import Any

from turntrace_adapterkit import messages
from turntrace_adapterkit.clients import ModelCall
from turntrace_adapterkit.messages import get, listed

_OWN_ITERATIONS = ("message", "fallback_message", "compaction")  # an advisor's tokens are another model's
_DELTAS = {"text": "text", "thinking": "thinking", "partial_json": "input"}


class Messages(ModelCall):
    def __init__(self, body: dict[str, Any], provider: str) -> None:
        super().__init__(body, provider)
        self._reported: dict[str, int] = {}

    def inputs(self, body: dict[str, Any]) -> dict[str, Any]:
        return {
            "input_messages": messages.inputs(body.get("messages")),
            "system_instructions": messages.parts(body.get("system")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def read(self, response: Any) -> None:
        self.note_identity(response)
        self._read_end(response, get(response, "usage"))

    def read_event(self, event: Any) -> None:
        kind = get(event, "type")
        if kind == "message_start":
            self.note_identity(message := get(event, "message"))
            # Its count of output tokens is a placeholder.
            self._report({**_counts(get(message, "usage")), "output_tokens": None, "reasoning_tokens": None})
        elif kind == "message_delta":
            self._read_end(get(event, "delta"), get(event, "usage"))
        elif kind == "message_stop":
            self.finished = True
            self.end()
        elif kind == "error":
            self.failure = str(get(get(event, "error"), "type") or "error")

    def outputs(self, response: Any) -> list[dict[str, Any]]:
        parts = messages.parts(get(response, "content"))
        return [messages.output(parts, get(response, "stop_reason"))] if parts else []

    def assemble(self, events: list[Any]) -> Any:
        blocks: dict[int, dict[str, Any]] = {}
        pieces, reason = defaultdict(list), None
        for event in events:
            index, delta = get(event, "index"), get(event, "delta")
            if block := get(event, "content_block"):
                blocks[index] = {name: get(block, name) for name in ("type", "id", "name", "input")}
            for name, field in _DELTAS.items():
                if piece := get(delta, name):
                    pieces[index, field].append(piece)
            reason = get(delta, "stop_reason") or reason
        for (index, field), texts in pieces.items():
            blocks.setdefault(index, {"type": field})[field] = "".join(texts)
        return {"content": list(blocks.values()), "stop_reason": reason}

    def _read_end(self, end: Any, usage: Any) -> None:
        if reason := get(end, "stop_reason"):
            self.finished = True
            self.span.set(finish_reasons=(reason,))
        counts = _counts(usage)
        # A compaction is paid for, but is left out of the totals.
        steps = [_counts(step) for step in listed(get(usage, "iterations")) if get(step, "type") in _OWN_ITERATIONS]
        for name in counts:
            if known := [step[name] for step in steps if type(step[name]) is int]:
                counts[name] = sum(known)
        self._report(counts)

    def _report(self, counts: dict[str, Any]) -> None:
        """Anthropic's count of input tokens leaves the cached ones out, and ours includes them."""
        self._reported.update({name: count for name, count in counts.items() if type(count) is int})
        usage = dict(self._reported)
        if "input_tokens" in usage:
            usage["input_tokens"] += usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0)
        self.note_usage(**usage)


def _counts(usage: Any) -> dict[str, Any]:
    return {
        "input_tokens": get(usage, "input_tokens"),
        "output_tokens": get(usage, "output_tokens"),
        "cache_read_tokens": get(usage, "cache_read_input_tokens"),
        "cache_write_tokens": get(usage, "cache_creation_input_tokens"),
        "cache_write_1h_tokens": get(get(usage, "cache_creation"), "ephemeral_1h_input_tokens") or None,
        "reasoning_tokens": get(get(usage, "output_tokens_details"), "thinking_tokens"),
    }

"""What Chat Completions and Responses say about a call."""

from collections import defaultdict
from typing import Any

from turntrace_adapterkit import messages
from turntrace_adapterkit.clients import ModelCall
from turntrace_adapterkit.messages import get, listed

_LAST_EVENTS = {"response.completed", "response.incomplete", "response.failed"}


def _counts(usage: Any, inputs: str, outputs: str) -> dict[str, Any]:
    cache = get(usage, f"{inputs}_details")
    return {
        "input_tokens": get(usage, inputs),
        "output_tokens": get(usage, outputs),
        "cache_read_tokens": get(cache, "cached_tokens"),
        "cache_write_tokens": get(cache, "cache_write_tokens"),
        "reasoning_tokens": get(get(usage, f"{outputs}_details"), "reasoning_tokens"),
    }


class Chat(ModelCall):
    _named = False
    _reasons: tuple[str, ...] = ()

    def inputs(self, body: dict[str, Any]) -> dict[str, Any]:
        return {
            "input_messages": messages.inputs(body.get("messages")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def read(self, response: Any) -> None:
        self.read_event(response)

    def read_event(self, event: Any) -> None:
        if not self._named and get(event, "model"):  # Azure's first chunk has none
            self._named = True
            self.note_identity(event)
        if not (choices := get(event, "choices")) and (error := get(event, "error")):
            self.failure = str(get(error, "code") or get(error, "type") or "error")
        for choice in choices or ():
            if reason := get(choice, "finish_reason"):
                self.finished, self._reasons = True, (*self._reasons, reason)
                self.span.set(finish_reasons=self._reasons)
        if usage := get(event, "usage"):
            self.note_usage(**_counts(usage, "prompt_tokens", "completion_tokens"))

    def outputs(self, response: Any) -> list[dict[str, Any]]:
        return [
            messages.output(messages.parts_of(get(choice, "message")), get(choice, "finish_reason"))
            for choice in listed(get(response, "choices"))
        ]

    def assemble(self, events: list[Any]) -> Any:
        choices = defaultdict(list)
        for chunk in events:
            for choice in listed(get(chunk, "choices")):
                choices[get(choice, "index")].append(choice)
        return {"choices": [_whole_choice(pieces) for pieces in choices.values()]}


def _joined(pieces: list[Any], name: str) -> str:
    return "".join(text for piece in pieces if isinstance(text := get(piece, name), str))


def _whole_choice(pieces: list[Any]) -> dict[str, Any]:
    deltas, calls = [get(piece, "delta") for piece in pieces], defaultdict(list)
    for delta in deltas:
        for call in listed(get(delta, "tool_calls")):
            calls[get(call, "index")].append(call)
    message: dict[str, Any] = {name: _joined(deltas, name) for name in ("content", "refusal", "reasoning_content")}
    message["tool_calls"] = [
        {
            "id": get(call[0], "id"),
            "function": {
                key: _joined([get(piece, "function") for piece in call], key) for key in ("name", "arguments")
            },
        }
        for call in calls.values()
    ]
    return {"message": {"role": "assistant", **message}, "finish_reason": _joined(pieces, "finish_reason")}


class Responses(ModelCall):
    def inputs(self, body: dict[str, Any]) -> dict[str, Any]:
        return {
            "input_messages": messages.inputs(body.get("input")),
            "system_instructions": messages.parts(body.get("instructions")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def read(self, response: Any) -> None:
        self.note_identity(response)
        if usage := get(response, "usage"):
            self.note_usage(**_counts(usage, "input_tokens", "output_tokens"))
        if reason := _finish_reason(response):
            self.span.set(finish_reasons=(reason,))
        if get(response, "status") == "failed":
            self.failure = str(get(get(response, "error"), "code") or "failed")  # the message may quote the prompt

    def read_event(self, event: Any) -> None:
        kind = get(event, "type")
        if kind == "response.created":
            self.note_identity(get(event, "response"))
        elif kind in _LAST_EVENTS:
            self.finished = True
            self.read(get(event, "response"))
            self.end()
        elif kind == "error":
            self.failure = str(get(event, "code") or "error")

    def outputs(self, response: Any) -> list[dict[str, Any]]:
        parts = [part for item in listed(get(response, "output")) for part in messages.parts_of(item)]
        return [messages.output(parts, _finish_reason(response))] if parts else []

    def assemble(self, events: list[Any]) -> Any:
        if get(events[-1], "type") in _LAST_EVENTS:
            return get(events[-1], "response")
        items, unfinished = [], []
        for event in events:
            if get(event, "type") == "response.output_text.delta":
                unfinished.append(event)
            elif get(event, "type") == "response.output_item.done":
                items.append(get(event, "item"))
                unfinished = []
        return {"output": [*items, {"role": "assistant", "content": _joined(unfinished, "delta")}]}


def _finish_reason(response: Any) -> str | None:
    if get(response, "status") != "completed":
        return get(get(response, "incomplete_details"), "reason")  # type: ignore[no-any-return]
    kinds = [get(item, "type") for item in listed(get(response, "output"))]
    return "tool_calls" if "function_call" in kinds or "custom_tool_call" in kinds else "stop"

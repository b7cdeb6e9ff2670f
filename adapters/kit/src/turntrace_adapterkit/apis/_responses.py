"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from .. import messages
from .._calls import ModelCall
from .._open_calls import ToolRef
from ..messages import Json, fields_of, get, listed
from ._usage import read_usage

_LAST_EVENTS = {"response.completed", "response.incomplete", "response.failed"}
_FEES = {"web_search_call": "web_searches", "file_search_call": "file_searches"}
_UNCOUNTED_FEES = {"code_interpreter_call", "image_generation_call"}
_MAX_RESULTS = 256


class Responses(ModelCall):
    conversation_key = "input"
    pending_id: str | None = None
    """The id of a response that the server is still working on in the background."""

    def inputs(self, body: Json) -> Json:
        return {
            "input_messages": messages.inputs(body.get("input")),
            "system_instructions": messages.parts(body.get("instructions")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def results(self, body: Json) -> Sequence[ToolRef]:
        """Some frameworks put each result right after its call, so the results of one answer need not be together."""
        results: list[Any] = []
        names = {}
        for item in map(fields_of, reversed(listed(body.get("input"))[-_MAX_RESULTS:])):
            if item.get("call_id") and str(item.get("type")).endswith("_output"):
                results.append(item["call_id"])
            elif item.get("call_id") and results:
                names[_call(item).id] = _call(item).name
            elif results or item.get("role") not in ("system", "developer"):
                break
        refs = [ToolRef.of(call_id, None) for call_id in reversed(results)]
        return [ref._replace(name=names.get(ref.id)) for ref in refs]

    def read(self, response: Any) -> None:
        self.note_identity(response)
        status = get(response, "status")
        self.pending_id = get(response, "id") if status in ("queued", "in_progress") else None
        if self.pending_id or status == "cancelled":
            self.finished = False
            return
        items = [fields_of(item) for item in listed(get(response, "output"))]
        self.note(service_tier=get(response, "service_tier"))
        if counts := read_usage(get(response, "usage") or {}):
            self.note_usage(counts | _fees(items))
        if reason := _finish_reason(response):
            self.span.set(finish_reasons=(reason,))
        if status == "failed":
            self.failure = str(get(get(response, "error"), "code") or "failed")  # the message may quote the prompt
        # A tool that the server ran has its output in the same response.
        done = [item.get("call_id") for item in items if str(item.get("type")).endswith("_output")]
        self.note_answer([_call(item) for item in items if item.get("call_id") and item["call_id"] not in done])

    def read_event(self, event: Any) -> None:
        kind = event.type
        if kind == "response.created":
            self.note_identity(get(event, "response"))
        elif kind in _LAST_EVENTS:
            self.read(get(event, "response"))
            self.finished = True
            self.end()
        elif kind == "error":
            self.failure = str(get(event, "code") or "error")
        elif not self.has_content and str(getattr(kind, "value", kind)).endswith(".delta"):
            self.note_content()

    def outputs(self, response: Any) -> list[Json]:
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
        return {"output": [*items, {"role": "assistant", "content": messages.joined(unfinished, "delta")}]}


def _finish_reason(response: Any) -> str | None:
    if get(response, "status") != "completed":
        return get(get(response, "incomplete_details"), "reason")  # type: ignore[no-any-return]
    kinds = [get(item, "type") for item in listed(get(response, "output"))]
    return "tool_calls" if "function_call" in kinds or "custom_tool_call" in kinds else "stop"


def _call(item: Json) -> ToolRef:
    """The built-in tools that the app runs, such as `shell_call`, have no name but their type."""
    return ToolRef.of(item.get("call_id"), item.get("name") or str(item.get("type")).removesuffix("_call"))


def _fees(items: list[Json]) -> Json:
    """What the server's own tools add to the bill."""
    fees: Json = {}
    for item in items:
        kind = str(item.get("type"))
        if kind in _UNCOUNTED_FEES:
            fees["cost_incomplete"] = True
        elif kind in _FEES and get(item.get("action"), "type") in (None, "search"):  # opening a page is free
            fees[_FEES[kind]] = fees.get(_FEES[kind], 0) + 1
    return fees

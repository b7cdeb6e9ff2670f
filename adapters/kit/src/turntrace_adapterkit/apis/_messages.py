"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import messages
from .._calls import ModelCall
from .._events import json_of
from .._open_calls import ToolRef
from ..messages import Json, fields_of, get, listed

_DELTAS = {"text": "text", "thinking": "thinking", "partial_json": "input"}
_PAUSES = ("pause_turn", "compaction")
# A refusal before any output reports its tokens, but is billed only in the other categories.
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")


class Messages(ModelCall):
    _stopped = False
    _calls: tuple[ToolRef, ...] = ()
    _refusals: tuple[tuple[Any, Any], ...] = ()  # each model that declined, and in which category
    _usage: Json = {}  # noqa: RUF012 - replaced, never changed
    _speed: Any = None

    def inputs(self, body: Json) -> Json:
        return {
            "input_messages": messages.inputs(body.get("messages")),
            "system_instructions": messages.parts(body.get("system")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def note_request(self, body: Json) -> None:
        super().note_request(body)
        self._speed = body.get("speed")

    def results(self, body: Json) -> Sequence[ToolRef]:
        results: list[Any] = []
        names = {}
        for message in reversed(listed(body.get("messages"))):
            blocks = listed(get(message, "content"))
            if found := [block for block in blocks if get(block, "type") == "tool_result"]:
                results[:0] = found
            elif results:
                names = {get(each, "id"): get(each, "name") for each in blocks if get(each, "type") == "tool_use"}
                break
            elif get(message, "role") != "system":
                break
        refs = []
        for result in results:
            call_id = get(result, "tool_use_id")
            refs.append(ToolRef.of(call_id, names.get(call_id), get(result, "is_error") is True))
        return refs

    def read(self, response: Any) -> None:
        self.note_identity(response)
        self._read_blocks(listed(get(response, "content")))
        self._usage = fields_of(get(response, "usage"))
        # A middleware that falls back to another model returns only the last of the responses that were paid for.
        answers = [json_of(each) for each in self.attempts.answers] if len(self.attempts.answers) > 1 else []
        self._read_end(response, answers)

    def read_event(self, event: Any) -> None:
        kind = event.type
        if kind == "content_block_delta":
            if not self.has_content:
                self.note_content()
        elif kind == "content_block_start":
            self._read_blocks([get(event, "content_block")])
        elif kind == "message_start":
            self.note_identity(message := get(event, "message"))
            # Its count of output tokens is a placeholder.
            self._usage = {**fields_of(get(message, "usage")), "output_tokens": None, "output_tokens_details": None}
            self._report([messages_counts(self._usage)])
        elif kind == "message_delta":
            later = fields_of(get(event, "usage"))
            self._usage = self._usage | {name: value for name, value in later.items() if value is not None}
            self._read_end(get(event, "delta"))
        elif kind == "message_stop":
            self._stopped = True
            self.note_answer(self._calls)
            self.end()
        elif kind == "error":
            self.failure = str(get(get(event, "error"), "type") or "error")

    def is_cut_short(self) -> bool:
        return not self._stopped

    def outputs(self, response: Any) -> list[Json]:
        parts = messages.parts(get(response, "content"))
        return [messages.output(parts, get(response, "stop_reason"))] if parts else []

    def assemble(self, events: list[Any]) -> Any:
        blocks: dict[int, Json] = {}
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

    def _read_blocks(self, blocks: Sequence[Any]) -> None:
        for block in blocks:
            kind = get(block, "type")
            if kind == "tool_use":
                self._calls += (ToolRef.of(get(block, "id"), get(block, "name")),)
            elif kind == "fallback":
                declined = get(get(block, "from") or get(block, "from_"), "model")
                if trigger := get(block, "trigger"):
                    self._refusals += ((declined, get(trigger, "category")),)
                self.note(response_model=get(get(block, "to"), "model"))

    def _read_end(self, end: Any, answers: Sequence[Any] = ()) -> None:
        parts = [part for answer in answers for part in self._parts(answer, fields_of(get(answer, "usage")))]
        self._report(parts or self._parts(end, self._usage))
        if reason := get(end, "stop_reason"):
            self.span.set(finish_reasons=(reason,))
            self.paused = reason in _PAUSES
            self.note_answer(self._calls)

    def _report(self, parts: list[Json]) -> None:
        self.note(service_tier=self._usage.get("service_tier"), speed=self._usage.get("speed"))
        if any(parts):
            self.note_usage(*parts)

    def _parts(self, end: Any, usage: Json) -> list[Json]:
        """What one response is billed for. The totals in `usage` leave out compaction and every model but the last."""
        steps = [fields_of(step) for step in listed(usage.get("iterations"))]
        parts = [self._part_of_step(step) for step in steps] or [messages_counts(usage)]
        if not parts[-1]:
            return []
        for name, shared in (("response_model", get(end, "model")), ("speed", usage.get("speed"))):
            for part in parts if shared else ():
                part.setdefault(name, shared)
        last = parts[-1]
        if steps:
            _share_out(messages_counts(usage).get("reasoning_tokens", 0), parts)
        if searches := get(usage.get("server_tool_use"), "web_search_requests"):
            last["web_searches"] = searches
        if usage.get("inference_geo") == "us":
            last["cost_incomplete"] = True  # the price list lacks the surcharge
        refused_at_once = get(end, "stop_reason") == "refusal" and last.get("output_tokens") == 0
        if refused_at_once and get(get(end, "stop_details"), "category") in _FREE_REFUSALS:
            last["reported_cost_usd"] = 0.0
        return parts

    def _part_of_step(self, step: Json) -> Json:
        part, model = messages_counts(step), step.get("model")
        if isinstance(model, str):
            part["response_model"] = model
        if step.get("type") == "advisor_message":
            part |= {"model": model, "speed": "standard"}
        for declined, category in self._refusals:
            if declined == model and step.get("type") == "message":
                part["speed"] = self._speed or "standard"
                if part.get("output_tokens") == 0 and category in _FREE_REFUSALS:
                    part["reported_cost_usd"] = 0.0
        return part


def _share_out(reasoning: int, parts: list[Json]) -> None:
    """Reasoning is counted only for the whole response. It costs what other output does, so any part may hold it."""
    for part in reversed(parts):
        if share := min(reasoning, part.get("output_tokens", 0)):
            part["reasoning_tokens"] = share
            reasoning -= share


def messages_counts(usage: Json) -> Json:
    """Anthropic's count of input tokens leaves the cached ones out, and ours includes them."""
    given = {
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "cache_read_tokens": usage.get("cache_read_input_tokens"),
        "cache_write_tokens": usage.get("cache_creation_input_tokens"),
        "cache_write_1h_tokens": get(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or None,
        "reasoning_tokens": get(usage.get("output_tokens_details"), "thinking_tokens"),
    }
    counts: Json = {name: count for name, count in given.items() if type(count) is int}
    if "input_tokens" in counts:
        counts["input_tokens"] += counts.get("cache_read_tokens", 0) + counts.get("cache_write_tokens", 0)
    if type(cost := usage.get("cost")) in (int, float):  # a gateway's
        counts["reported_cost_usd"] = cost
    return counts

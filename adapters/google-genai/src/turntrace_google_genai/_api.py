"""What Gemini's API says about a call, in the JSON that the client sends and receives."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from turntrace_adapterkit import messages
from turntrace_adapterkit.clients import ModelCall
from turntrace_adapterkit.loops import ToolRef
from turntrace_adapterkit.messages import Json, get, listed

# The counts of each modality that may have a price of its own.
_MODALITIES = {
    "promptTokensDetails": {
        "AUDIO": "input_audio_tokens",
        "IMAGE": "input_image_tokens",
        "DOCUMENT": "input_image_tokens",
        "VIDEO": "input_video_tokens",
    },
    "cacheTokensDetails": {
        "AUDIO": "cache_audio_read_tokens",
        "IMAGE": "cache_image_read_tokens",
        "DOCUMENT": "cache_image_read_tokens",
    },
    "candidatesTokensDetails": {"AUDIO": "output_audio_tokens", "IMAGE": "output_image_tokens"},
}
_TRAFFIC = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex", "PROVISIONED_THROUGHPUT": "provisioned"}
_FINISH_REASONS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "content_filter"}
_MORE_THAN_TEXT = re.compile(r'"(?:f(?:inishReason|unctionCall)|groundingMetadata|promptFeedback|continuationToken)"')


class GenerateContent(ModelCall):
    conversation_key = "contents"
    ran_a_function = False
    """The client has called a function for this answer by itself, so its next request goes on from here."""
    calls: tuple[ToolRef, ...] = ()
    _named = _has_usage = False
    _searches = 0

    def inputs(self, body: Json) -> Json:
        declared = [each for tool in listed(body.get("tools")) for each in listed(get(tool, "functionDeclarations"))]
        contents = listed(body.get("contents"))
        return {
            "input_messages": [{"role": _role(each), "parts": _parts(each)} for each in contents],
            "system_instructions": _parts(body.get("systemInstruction")),
            "tool_definitions": messages.tools(declared),
        }

    def results(self, body: Json) -> Sequence[ToolRef]:
        results: list[ToolRef] = []
        for content in reversed(listed(body.get("contents"))):
            found = [each for part in listed(get(content, "parts")) if (each := get(part, "functionResponse"))]
            if not found:
                break
            results[:0] = [ToolRef.of(get(each, "id"), get(each, "name"), _is_error(each)) for each in found]
        return results

    def read(self, response: Any) -> None:
        self._read(response)
        self.note_answer(self.calls)

    def note_event(self, event: Any) -> None:
        """The client has yet to parse its chunks. Most only add text, and are not worth parsing twice."""
        is_routine = self.has_content and self._has_usage and not self.finished and not self.capturing
        super().note_event({} if is_routine and not _MORE_THAN_TEXT.search(event.body) else json.loads(event.body))

    def read_event(self, event: Any) -> None:
        if not self.has_content and any(map(_parts_in, event.get("candidates") or ())):
            self.note_content()
        if self._read(event):
            self.note_answer(self.calls)

    def outputs(self, response: Any) -> list[Json]:
        found = []
        for candidate in listed(get(response, "candidates")):
            parts, reason = _parts(get(candidate, "content")), get(candidate, "finishReason")
            if reason == "STOP" and any(part["type"] == "tool_call" for part in parts):
                reason = "tool_call"
            found.append(messages.output(parts, _FINISH_REASONS.get(reason, reason)))
        return found

    def assemble(self, events: list[Any]) -> Any:
        pieces = defaultdict(list)
        for event in events:
            for candidate in listed(get(event, "candidates")):
                pieces[get(candidate, "index") or 0].append(candidate)
        return {"candidates": [_whole_candidate(each) for each in pieces.values()]}

    def _read(self, response: Json) -> bool:
        """Take note of a response or a chunk, and say whether the model has finished with it."""
        if not self._named:
            self._named = True
            self.note(response_id=response.get("responseId"), response_model=response.get("modelVersion"))
        reasons = []
        for candidate in response.get("candidates") or ():
            for part in _parts_in(candidate):
                if (call := part.get("functionCall")) and call.get("name"):
                    self.calls += (ToolRef.of(call.get("id"), call["name"]),)
            if grounding := candidate.get("groundingMetadata"):
                self._searches = len(listed(grounding.get("webSearchQueries"))) or self._searches
            if reason := candidate.get("finishReason"):
                reasons.append(reason)
            if reason or candidate.get("continuationToken"):
                self.paused = reason in (None, "CONTINUATION")
        if (feedback := response.get("promptFeedback")) and feedback.get("blockReason"):
            reasons.append(feedback["blockReason"])
        if reasons:
            self.span.set(finish_reasons=reasons)
        # Every chunk repeats the counts of the input.
        if (reasons or self.finished or not self._has_usage) and (usage := response.get("usageMetadata")):
            self._read_usage(usage, is_final=bool(reasons) or self.finished)
        return bool(reasons)

    def _read_usage(self, usage: Json, is_final: bool) -> None:
        """The API leaves out a count that is 0. Thoughts, and what the server's tools read, are counted apart."""
        self.note(service_tier=usage.get("serviceTier") or _TRAFFIC.get(usage.get("trafficType", "")))
        if "promptTokenCount" not in usage:
            return
        self._has_usage = True
        thoughts = usage.get("thoughtsTokenCount") or 0
        counts = {
            "input_tokens": usage["promptTokenCount"] + (usage.get("toolUsePromptTokenCount") or 0),
            "cache_read_tokens": usage.get("cachedContentTokenCount") or 0,
        }
        if is_final:
            counts["output_tokens"] = (usage.get("candidatesTokenCount") or 0) + thoughts
            counts["reasoning_tokens"] = thoughts
        for key, names in _MODALITIES.items():
            for detail in usage.get(key) or ():
                if (name := names.get(detail.get("modality"))) and (is_final or not name.startswith("output")):
                    counts[name] = counts.get(name, 0) + detail.get("tokenCount", 0)
        if self._searches:
            # Before Gemini 3, a grounded prompt is billed once, however many searches it takes.
            counts["web_searches"] = 1 if str(self.model).startswith(("gemini-1", "gemini-2")) else self._searches
        self.note_usage(counts)


class EmbedContent(ModelCall):
    operation = "embeddings"

    def read(self, response: Any) -> None:
        counts = [get(get(response, "usageMetadata"), "promptTokenCount")]
        if predictions := listed(get(response, "predictions")):  # Vertex AI
            counts = [get(get(get(each, "embeddings"), "statistics"), "token_count") for each in predictions]
        if all(type(count) in (int, float) for count in counts):
            self.note_usage({"input_tokens": int(sum(counts))})


def _is_error(result: Any) -> bool:
    """The API's convention for a function that failed is a response with just this key."""
    response = get(result, "response")
    return isinstance(response, dict) and len(response) == 1 and bool(response.get("error"))


def _parts_in(candidate: Json) -> Sequence[Json]:
    return (candidate.get("content") or {}).get("parts") or ()


def _whole_candidate(pieces: list[Any]) -> Json:
    parts: list[Json] = []
    for part in (part for piece in pieces for part in _parts_in(piece)):
        if parts and "text" in part and "text" in parts[-1] and part.get("thought") == parts[-1].get("thought"):
            parts[-1]["text"] += part["text"]
        else:
            parts.append(dict(part))
    return {"content": {"parts": parts}, "finishReason": messages.joined(pieces, "finishReason")}


def _role(content: Any) -> str:
    if any(get(part, "functionResponse") for part in listed(get(content, "parts"))):
        return "tool"
    return "assistant" if get(content, "role") == "model" else "user"


def _parts(content: Any) -> list[Json]:
    return [_part(part) for part in listed(get(content, "parts"))]


def _part(part: Json) -> Json:
    if call := part.get("functionCall"):
        return messages.tool_call(get(call, "id"), get(call, "name"), get(call, "args"))
    if result := part.get("functionResponse"):
        return messages.tool_result(get(result, "id"), get(result, "response"))
    if "text" in part:
        return messages.reasoning(part["text"]) if part.get("thought") else messages.text(part["text"])
    return {"type": next(iter(part), "unknown")}  # inline media would crowd out the conversation

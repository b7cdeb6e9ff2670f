"""OpenAI's Chat Completions, and the Completions API before it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import messages
from .._calls import ModelCall
from .._open_calls import ToolRef
from ..messages import Json, fields_of, get, listed
from ._usage import read_usage

_CONTENT = ("content", "tool_calls", "reasoning_content", "reasoning", "refusal", "audio", "function_call")


class Chat(ModelCall):
    last_line = b"[DONE]"
    streams_usage = True
    """Whether the usage in a stream's events is the provider's own."""
    _named = False
    _reasons: tuple[str, ...] = ()
    _calls: tuple[ToolRef, ...] = ()

    def inputs(self, body: Json) -> Json:
        return {
            "input_messages": messages.inputs(body.get("messages")),
            "tool_definitions": messages.tools(body.get("tools")),
        }

    def results(self, body: Json) -> Sequence[ToolRef]:
        results: list[Any] = []
        message = None
        for message in reversed(listed(body.get("messages"))):
            role = get(message, "role")
            if role in ("tool", "function"):
                results.append(message)
            elif results or role not in ("system", "developer"):
                break
        if not results:
            return ()
        names = {call.id: call.name for call in map(_call, listed(get(message, "tool_calls")))}
        refs = [ToolRef.of(get(result, "tool_call_id"), get(result, "name")) for result in reversed(results)]
        return [ref._replace(name=names.get(ref.id) or ref.name) if ref.id else ref for ref in refs]

    def read(self, response: Any) -> None:
        self.note_identity(response)
        for choice in listed(get(response, "choices")):
            self._read_calls(fields_of(get(choice, "message")))
        self._read_end(fields_of(response))

    def read_event(self, event: Any) -> None:
        if not self.has_content:
            self._read_start(event)
        choices = event.choices or ()
        is_last = self.finished or not choices or (self.streams_usage and event.usage)
        for choice in choices:
            if (delta := choice.delta) and (delta.tool_calls or delta.function_call):
                self._read_calls(fields_of(delta))
            if choice.finish_reason:
                is_last = True
        if is_last:
            self._read_end(fields_of(event))

    def is_cut_short(self) -> bool:
        return not self.finished and not self.has_last_line

    def end_of_stream(self) -> None:
        if not self.finished and not self.is_cut_short():
            self.note_answer(self._calls)  # some servers give no finish reason
        super().end_of_stream()

    def _read_start(self, event: Any) -> None:
        """What a stream's events have, up to the first one with content."""
        if not self._named and get(event, "model"):  # Azure's first chunk has none
            self._named = True
            self.note_identity(event)
        if any(map(self._has_content, listed(event.choices))):
            self.note_content()

    def _has_content(self, choice: Any) -> bool:
        return any(map(fields_of(choice.delta).get, _CONTENT))

    def _read_calls(self, message: Json) -> None:
        """In a stream, a call's id and name come with its first piece. Some servers repeat them with every piece."""
        for ref in map(_call, listed(message.get("tool_calls"))):
            if ref.name and not (ref.id and self.streamed and ref in self._calls):
                self._calls += (ref,)
        if (call := message.get("function_call")) and (name := get(call, "name")):
            self._calls += (ToolRef.of(None, name),)

    def _read_end(self, response: Json) -> None:
        """What a whole response has, or the last events of a stream."""
        usage, error = response.get("usage") or get(response.get("x_groq"), "usage"), response.get("error")
        for choice in map(fields_of, listed(response.get("choices"))):
            usage = usage or choice.get("usage")  # Moonshot
            error = error or choice.get("error")
            if reason := choice.get("finish_reason"):
                self._reasons += (reason,)
                self.span.set(finish_reasons=self._reasons)
        if error or "error" in self._reasons:
            self.failure = str(get(error, "code") or get(error, "type") or "error")  # the message may quote the prompt
        if tier := response.get("service_tier"):
            self.note(service_tier=tier)
        is_providers = self.streams_usage or not self.streamed
        if is_providers and (counts := read_usage(usage) if usage else _timings(response.get("timings"))):
            self.note_usage(counts)
        if self._reasons or not self.streamed:
            self.note_answer(self._calls)

    def outputs(self, response: Any) -> list[Json]:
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


class Completions(Chat):
    operation = "text_completion"

    def inputs(self, body: Json) -> Json:
        prompt = body.get("prompt")
        return {"input_messages": messages.inputs(prompt) if isinstance(prompt, str) else None}

    def read_event(self, event: Any) -> None:
        if not self.has_content:
            self._read_start(event)
        self._read_end(fields_of(event))

    def _has_content(self, choice: Any) -> bool:
        return bool(get(choice, "text"))

    def outputs(self, response: Any) -> list[Json]:
        choices = listed(get(response, "choices"))
        return [messages.output(messages.parts(get(each, "text")), get(each, "finish_reason")) for each in choices]

    def assemble(self, events: list[Any]) -> Any:
        pieces = [choice for event in events for choice in listed(get(event, "choices"))]
        return {"choices": [{name: messages.joined(pieces, name) for name in ("text", "finish_reason")}]}


def _call(call: Any) -> ToolRef:
    return ToolRef.of(get(call, "id"), get(get(call, "function") or get(call, "custom"), "name"))


def _timings(timings: Any) -> Json:
    """llama.cpp ends a stream with these, whether or not usage was asked for."""
    if not timings:
        return {}
    fresh, cached, made = (get(timings, name) for name in ("prompt_n", "cache_n", "predicted_n"))
    if not all(type(count) is int for count in (fresh, cached, made)):
        return {}
    return {"input_tokens": fresh + cached, "output_tokens": made, "cache_read_tokens": cached}


def _whole_choice(pieces: list[Any]) -> Json:
    deltas, calls = [get(piece, "delta") for piece in pieces], defaultdict(list)
    for delta in deltas:
        for call in listed(get(delta, "tool_calls")):
            calls[get(call, "index")].append(call)
    message: Json = {name: messages.joined(deltas, name) for name in ("content", "refusal", "reasoning_content")}
    message["tool_calls"] = [
        {
            "id": get(call[0], "id"),
            "function": {
                key: messages.joined([get(piece, "function") for piece in call], key) for key in ("name", "arguments")
            },
        }
        for call in calls.values()
    ]
    return {"message": {"role": "assistant", **message}, "finish_reason": messages.joined(pieces, "finish_reason")}

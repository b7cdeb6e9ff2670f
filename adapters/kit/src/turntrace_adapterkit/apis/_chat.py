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
        asked: Sequence[Any] = ()
        for message in reversed(listed(body.get("messages"))):
            role = get(message, "role")
            if role in ("tool", "function"):
                results.append(message)
            elif results or role not in ("system", "developer"):
                asked = listed(get(message, "tool_calls")) if results else ()
                break
        names = {call.id: call.name for call in map(_call, asked)}
        refs = [ToolRef.of(get(result, "tool_call_id"), get(result, "name")) for result in reversed(results)]
        return [ref._replace(name=names.get(ref.id) or ref.name) if ref.id else ref for ref in refs]

    def read(self, response: Any) -> None:
        self.note_identity(response)
        for choice in listed(get(response, "choices")):
            self._read_calls(fields_of(get(choice, "message")))
        self._read_end(fields_of(response))

    def read_event(self, event: Any) -> None:
        if not self._named and get(event, "model"):  # Azure's first chunk has none
            self._named = True
            self.note_identity(event)
        look: Any = dict.get if isinstance(event, dict) else getattr  # as `get`, but this runs for every token
        choices = look(event, "choices", None)
        is_last = not choices or self.finished or look(event, "usage", None)
        for choice in choices or ():
            delta = look(choice, "delta", None) or {}
            if not self.has_content and (any(map(fields_of(delta).get, _CONTENT)) or get(choice, "text")):
                self.note_content()
            if look(delta, "tool_calls", None) or look(delta, "function_call", None):
                self._read_calls(fields_of(delta))
            is_last = is_last or look(choice, "finish_reason", None)
        if is_last:
            self._read_end(fields_of(event))

    def is_cut_short(self) -> bool:
        return not self.finished and b"[DONE]" not in self.last_bytes

    def end_of_stream(self) -> None:
        if not self.is_cut_short():
            self.note_answer(self._calls)  # some servers give no finish reason
        super().end_of_stream()

    def _read_calls(self, message: Json) -> None:
        """In a stream, a call's id and name come with its first piece. Some servers repeat them with every piece."""
        for call in map(_call, listed(message.get("tool_calls"))):
            if call.name and not (call.id and self.streamed and call in self._calls):
                self._calls += (call,)
        if name := get(message.get("function_call"), "name"):
            self._calls += (ToolRef.of(None, name),)

    def _read_end(self, response: Json) -> None:
        """What a whole response has, or the last events of a stream."""
        usage, errors = response.get("usage") or get(response.get("x_groq"), "usage"), [response.get("error")]
        for choice in map(fields_of, listed(response.get("choices"))):
            usage = usage or choice.get("usage")  # Moonshot
            errors.append(choice.get("error"))
            if reason := choice.get("finish_reason"):
                self._reasons += (reason,)
        if self._reasons:
            self.span.set(finish_reasons=self._reasons)
        if (error := next(filter(None, errors), None)) or "error" in self._reasons:
            self.failure = str(get(error, "code") or get(error, "type") or "error")  # the message may quote the prompt
        self.note(service_tier=response.get("service_tier"))
        if counts := read_usage(usage) if usage else _timings(response.get("timings")):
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

"""One call through a model client, from its request to the end of its response."""

from typing import Any

import turntrace
from turntrace import Span
from turntrace_llm import llm_request

from .messages import capturing, get

SENT, _USAGES = "adapterkit.sent", "adapterkit.usages"
_PARAMETERS = {
    "temperature": "gen_ai.request.temperature",
    "top_p": "gen_ai.request.top_p",
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "gen_ai.request.max_tokens"),
}


class ModelCall:
    """A subclass knows one API. Its methods take the client's objects and plain JSON alike."""

    finished = False
    """The model has said all that it will, so a stream that is closed now was not cut short."""
    failure: str | None = None
    """A failure that the response reports without the client raising."""

    def __init__(self, body: dict[str, Any], provider: str) -> None:
        model, around = body.get("model"), turntrace.current()
        model = model if isinstance(model, str) else None
        # A live request around us is this same call, as a framework or the user sees it. They end it.
        self.owned = around is None or around.type.name != "llm_request" or around.outcome is not None
        span: Span = llm_request(model, provider).start() if self.owned or around is None else around
        if not self.owned:
            span.set(model=span.fields.get("model") or model, provider=span.fields.get("provider") or provider)
        self.span, self.over, self.capturing = span, False, capturing(span)
        self.streamed = bool(body.get("stream"))
        self.events: list[Any] = []
        self._usage: dict[str, int] = {}
        span.state.setdefault(_USAGES, []).append(self._usage)
        span.state[SENT] = False

    def inputs(self, body: dict[str, Any]) -> dict[str, Any]:
        """The request's content fields."""
        raise NotImplementedError

    def read(self, response: Any) -> None:
        """Take note of a whole response."""
        raise NotImplementedError

    def read_event(self, event: Any) -> None:
        """Take note of one event of a stream. This runs for every token."""
        raise NotImplementedError

    def outputs(self, response: Any) -> list[dict[str, Any]]:
        raise NotImplementedError

    def assemble(self, events: list[Any]) -> Any:
        """As much of a whole response as `outputs` needs, from the events that were seen."""
        raise NotImplementedError

    def note_request(self, body: dict[str, Any]) -> None:
        for name, key in _PARAMETERS.items():
            if type(value := body.get(name)) in (int, float):
                self.span.set_attribute(key, value)
        if self.capturing:
            self.span.set(**{name: value for name, value in self.inputs(body).items() if value})

    def note_response(self, response: Any) -> None:
        self.finished = True
        self.read(response)
        if self.capturing:
            self.span.set(output_messages=self.outputs(response) or None)

    def note_identity(self, response: Any) -> None:
        self.span.set(response_id=get(response, "id") or None, response_model=get(response, "model") or None)

    def note_usage(self, **counts: Any) -> None:
        """Running totals: each replaces the last. Several calls inside one `llm_request` add up."""
        self._usage.update({name: count for name, count in counts.items() if type(count) is int})
        calls = self.span.state[_USAGES]
        totals = self._usage if len(calls) == 1 else {n: sum(call.get(n, 0) for call in calls) for n in self._usage}
        self.span.set(**totals)

    def end(self, exception: BaseException | None = None) -> None:
        if self.over:
            return
        self.over = True
        events, self.events = self.events, []
        try:
            if events:
                self.span.set(output_messages=self.outputs(self.assemble(events)) or None)
        finally:
            if self.owned and exception:
                self.span.end_with(exception)
            elif self.owned:
                self.span.end("completed" if self.finished else "cancelled", self.failure)

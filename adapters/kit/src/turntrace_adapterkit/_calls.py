"""One call through a model client, from its request to the end of its response."""

from collections.abc import Sequence
from typing import Any

from turntrace import Span
from turntrace_llm import llm_request
from turntrace_llm.pricing import provider_at

from . import loops
from ._attempts import Attempts
from ._bills import as_one, not_yet_written
from ._requests import first_token, is_frameworks, note_failure, open_request
from ._runs import Run
from ._steps import is_step
from .loops import Step, ToolRef
from .messages import Json, capturing, get, listed

_BILLS = "adapterkit.bills"
_IDENTITY = ("provider", "host", "operation", "response_id", "response_model", "service_tier", "speed")
_PARAMETERS: dict[str, tuple[str, type]] = {
    "temperature": ("temperature", float),
    "top_p": ("top_p", float),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), ("max_tokens", int)),
}


class ModelCall:
    """A subclass knows one API. Its methods take the client's objects and plain JSON alike."""

    operation: str | None = None
    """For an API that is no chat, and so takes no part in turns."""
    conversation_key = "messages"
    """Where a request has its messages."""
    needs_body = True
    """Whether there is anything to learn from a response's bytes."""
    finished = False
    """The model has said all that it will, so a stream that is closed now was not cut short."""
    paused = False
    """The model has stopped before the end of its answer, and goes on if it is sent the conversation again."""
    failure: str | None = None
    """A failure that the response reports without the client raising."""
    has_content = False
    last_line: bytes | None = None
    """What the API ends its streams with, if the client keeps that to itself."""
    has_last_line = False

    def __init__(self, body: Json, provider: str | None, host: str | None = None, after: Step | None = None) -> None:
        """`provider` is the client's own guess. If the request goes to a known provider, that one wins."""
        model = body.get("model")
        self.model = model if isinstance(model, str) else None
        self._may_name_provider = True
        self.over, self.streamed = False, bool(body.get("stream"))
        self.events: list[Any] = []
        self.step: Step | None = None
        self._identity: Json = {}
        self._bill: list[Json] = []
        self._written: Sequence[Json] = ()  # the bill as it stood when the span around the call ended
        conversation = body.get(self.conversation_key)
        self._conversation = [conversation] if isinstance(conversation, str) else listed(conversation)
        self.last_event_at: int | None = None
        # A live request around us is this same call, as a framework or the app sees it. They end it.
        around = open_request()
        self.owned = around is None
        if around is None:
            self.span = self._start(body, provider, host, after)
        else:
            self.span = around
            self._join(body, provider, host, after)
        self.capturing = capturing(self.span)
        self.attempts = Attempts.watch(self.span, host, self.streamed)

    # What a subclass says about its API.

    def inputs(self, body: Json) -> Json:
        """The request's content fields."""
        return {}

    def results(self, body: Json) -> Sequence[ToolRef]:
        """The results of tools that the request ends with."""
        return ()

    def read(self, response: Any) -> None:
        """Take note of a whole response."""
        raise NotImplementedError

    def read_event(self, event: Any) -> None:
        """Take note of one event of a stream. This runs for every token."""
        raise NotImplementedError

    def outputs(self, response: Any) -> list[Json]:
        return []

    def assemble(self, events: list[Any]) -> Any:
        """As much of a whole response as `outputs` needs, from the events that were seen."""
        return None

    def is_cut_short(self) -> bool:
        """Whether a stream that has no more events should have had more."""
        return not self.finished

    # What a subclass calls as it reads.

    def note_identity(self, response: Any) -> None:
        self.note(response_id=get(response, "id"), response_model=get(response, "model"))

    def note(self, **texts: Any) -> None:
        """Set fields that hold a text, where the response has one."""
        known = {name: text for name, text in texts.items() if text and isinstance(text, str)}
        if known:
            self._identity.update(known)
            self.span.set(**known)

    def note_content(self) -> None:
        self.has_content = True
        first_token(self.span)

    def note_answer(self, calls: Sequence[ToolRef]) -> None:
        """The model has finished, and asks for these tools."""
        self.finished = True
        if self.step and not self.failure:
            self.step.answered(calls)

    def note_usage(self, *parts: Json) -> None:
        """Running totals: each replaces the last. There are several parts if the call is billed as several."""
        bills: list[list[Json]] = self.span.state.setdefault(_BILLS, [])
        if not self._bill:
            self._name_provider()
            bills.append(self._bill)
        self._bill[:] = [{**self._identity, **part} for part in parts]
        if len(bills) == 1 and len(parts) == 1:
            self.span.set(**parts[0])
        else:
            self.span.set(**as_one([part for bill in bills for part in bill]))

    # What an adapter calls.

    def note_request(self, body: Json) -> None:
        parameters: Json = {"stream": True} if self.streamed else {}
        for name in filter(body.__contains__, _PARAMETERS):
            if type(body[name]) in (int, float):
                field, kind = _PARAMETERS[name]
                parameters[field] = kind(body[name])
        if parameters:
            self.span.set(**parameters)
        if "service_tier" in body or "speed" in body:
            self.note(service_tier=body.get("service_tier"), speed=body.get("speed"))  # the response has the last word
        if self.step and (choice := body.get("tool_choice")):
            self.step.is_forced = "auto" not in (choice, get(choice, "type"), get(choice, "mode"))
        if self.capturing:
            self.span.set(**{name: value for name, value in self.inputs(body).items() if value})

    def note_response(self, response: Any) -> None:
        if self.span.outcome:
            self._outlive_span()
        self.finished = True
        self.read(response)
        if self.capturing:
            self.span.set(output_messages=self.outputs(response) or None)

    def note_event(self, event: Any) -> None:
        if self.span.outcome:
            self._outlive_span()
        self.span.mark_item()
        if self.capturing:
            self.events.append(event)
        self.read_event(event)
        if self.finished:
            self.last_event_at = self.span.now()

    def end_if_abandoned(self) -> None:
        """A whole answer whose stream is never closed has completed all the same."""
        if self.owned:
            self.span.when_abandoned(lambda span: self.end() if self.finished else None)

    def end_of_stream(self) -> None:
        if self.is_cut_short():
            self.failure = self.failure or "The stream ended before its last event"
        else:
            self.finished = True
        self.end()

    def end(self, exception: BaseException | None = None) -> None:
        if self.over:
            return
        self.over = True
        events, self.events = self.events, []
        try:
            if not self._bill:
                self._name_provider()
            if self._written and self._bill:
                self.span.set(**not_yet_written(self._bill, self._written))
            if events:
                self.span.set(output_messages=self.outputs(self.assemble(events)) or None)
        finally:
            self.attempts.answers = []
            self._end_span(exception)

    def _end_span(self, exception: BaseException | None) -> None:
        since = self.span.now() if self.step and self.step.calls else None
        if not self.owned:
            note_failure(self.span, self.failure)
        elif exception:
            self.span.end_with(exception)
        elif self.failure:
            self.span.end("failed", self.failure)
        elif self.finished:
            self.span.end(at=self.last_event_at)  # the app may run its tools before it closes the stream
        else:
            self.span.end("cancelled")
        conversation, self._conversation = self._conversation, ()
        if self.step:
            if exception or self.failure or self.paused:
                self.step.left_unfinished(conversation)
            self.step.end(exception or self.failure, since)

    def _outlive_span(self) -> None:
        """The app has ended its own request before reading the response, so the rest is that span's continuation."""
        ended = self.span
        if self.owned or is_frameworks(ended):
            return
        known = {name: ended.fields.get(name) for name in _IDENTITY}
        self.span = llm_request(ended.fields.get("model"), parent=ended, **known)
        self.span.start_after(ended)
        if ended.fields.get("cost_source") == "app":
            self.span.set(cost_usd=0.0)  # the app has said what the whole call costs
        self.owned, self._written, self._bill = True, self._bill, []
        self.end_if_abandoned()
        if self.step:
            self.step.start(self.span)

    def _start(self, body: Json, provider: str | None, host: str | None, after: Step | None) -> Span:
        if self.operation is not None:
            return loops.start_side_request(
                lambda parent: llm_request(self.model, provider, parent=parent, host=host, operation=self.operation)
            )
        step = self.step = loops.begin(self.results(body), after, self._conversation)
        span = llm_request(self.model, provider, parent=step.parent if step else None, host=host)
        return step.start(span) if step else span.start()

    def _join(self, body: Json, provider: str | None, host: str | None, after: Step | None) -> None:
        span = self.span
        # In the app's own turn, tools are inferred whoever opened the request. A framework's run has real spans.
        if self.operation is None and span.scope and Run not in span.scope.state and not is_step(span):
            self.step = loops.begin(self.results(body), after)
            if self.step:
                self.step.start(span)
        if span.fields.get("provider") and not is_frameworks(span):
            self._may_name_provider = False  # the app's own word stands
        self._identity["model"] = self.model
        span.set(model=span.fields.get("model") or self.model, provider=span.fields.get("provider") or provider)
        span.set(host=host, operation=self.operation)

    def _name_provider(self) -> None:
        """Not at the start of the call, since it needs the price list, which may still be loading."""
        host, url = self.attempts.host, self.attempts.url
        if host != self.span.fields.get("host"):
            self.span.set(host=host)
        if self._may_name_provider and host and (url is None or url.scheme == "https"):
            self.span.set(provider=provider_at(f"https://{host}{url.path if url else '/'}"))

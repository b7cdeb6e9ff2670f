"""LiteLLM gives every provider's answer one of a few known shapes. It sends some requests through the openai client."""

from typing import Any

import litellm
from turntrace_adapterkit import apis, note_failure
from turntrace_adapterkit.clients import Attempts, Event, ModelCall, noted_failure, parse_events
from turntrace_adapterkit.messages import Json

# The GenAI conventions' names for providers, where LiteLLM has another.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "bedrock_converse": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "vertex_ai_beta": "gcp.vertex_ai",
    "xai": "x_ai",
}
_ROUTES = ("converse/", "invoke/", "responses/")


def _target(body: Json) -> tuple[str | None, str | None]:
    """LiteLLM's name for the provider, and the provider's for the model. `get_llm_provider` may print or log in."""
    model, provider = body.get("model"), body.get("custom_llm_provider")
    if not isinstance(model, str):
        return provider, None
    prefix, _, rest = model.partition("/")
    if rest and (prefix == provider or (not provider and prefix in litellm.provider_list)):
        provider, model = prefix, rest
    elif not provider:
        listed = litellm.model_cost.get(model, {}).get("litellm_provider", "")
        provider = listed.removeprefix("text-completion-").partition("-")[0] or None  # as in `vertex_ai-llama_models`
    for route in _ROUTES:
        model = model.removeprefix(route)
    return provider, model


class LiteLLMCall(ModelCall):
    """Where a traced client is beneath, that one has seen the provider's own answer, and what it wrote stands."""

    is_in_cache = False
    """LiteLLM's cache has had an answer to it, or to a part of it."""

    def __init__(self, body: Json) -> None:
        self._prefix, model = _target(body)
        provider = _PROVIDERS.get(self._prefix or "", self._prefix)
        super().__init__({**body, "model": model}, provider)
        self._calls_before = self.attempts.calls
        note_failure(self.span, None)

    def redirect(self, body: Json) -> None:
        """A router, a retry or a fallback calls LiteLLM again inside this call, perhaps for another model."""
        prefix, model = _target(body)
        self._prefix = prefix or self._prefix
        if self.owned:
            self.span.set(model=model, provider=_PROVIDERS.get(prefix or "", prefix))
        self._calls_before = Attempts.watch(self.span, None, self.streamed).calls
        note_failure(self.span, None)

    def follow(self, stream: Any) -> None:
        """Called with each stream that LiteLLM returns, innermost first, before it is read."""

    def _is_alone(self) -> bool:
        """Whether no traced client is beneath."""
        return self.attempts.calls == self._calls_before

    def note(self, **texts: Any) -> None:
        if self._is_alone():
            if isinstance(model := texts.get("response_model"), str):
                texts["response_model"] = model.removeprefix(f"{self._prefix}/")
            super().note(**texts)

    def note_usage(self, *parts: Json) -> None:
        if self._is_alone():
            super().note_usage(*parts)

    def end(self, exception: BaseException | None = None) -> None:
        if isinstance(failure := noted_failure(self.span), str):  # LiteLLM gives a cut stream a finish reason
            self.failure = self.failure or failure
        if self.is_in_cache and self.attempts.url is None:
            self.span.set(reported_cost_usd=0.0)
        super().end(exception)


class Chat(LiteLLMCall, apis.Chat):
    streams_usage = False  # it may be LiteLLM's own estimate
    _stream: Any = None

    def redirect(self, body: Json) -> None:
        super().redirect(body)
        self._stream = None

    def follow(self, stream: Any) -> None:
        if self._stream is None and hasattr(stream, "chunks"):  # the innermost stream is the provider's
            self._stream = stream

    def is_cut_short(self) -> bool:
        """LiteLLM makes up a finish reason for a stream that had none. A client beneath it has its own verdict."""
        names = ("received_finish_reason", "intermittent_finish_reason")
        was_sent = self.attempts.url is not None
        return was_sent and self._is_alone() and not any(getattr(self._stream, name, True) for name in names)

    def end(self, exception: BaseException | None = None) -> None:
        # The chunks that LiteLLM keeps have the provider's own usage.
        chunks, self._stream = getattr(self._stream, "chunks", ()), None
        counts: Json = {}
        for chunk in chunks:
            if usage := vars(chunk).get("usage") or (chunk.model_extra or {}).get("usage"):
                for name, count in apis.read_usage(usage).items():
                    counts[name] = max(count, counts.get(name, 0))
        if self.failure or not self.finished:
            counts.pop("output_tokens", None)
        try:
            if counts:
                self.note_usage(counts)
        finally:
            super().end(exception)


class Completions(LiteLLMCall, apis.Completions):
    pass


class Responses(LiteLLMCall, apis.Responses):
    pass


class Embeddings(LiteLLMCall, apis.Embeddings):
    pass


class Images(LiteLLMCall, apis.Images):
    pass


class Speech(LiteLLMCall, apis.Speech):
    pass


class Transcriptions(LiteLLMCall, apis.Transcriptions):
    pass


class Messages(LiteLLMCall, apis.Messages):
    _unread = b""

    def note_event(self, event: Any) -> None:
        """These streams give the bytes of server-sent events."""
        if not isinstance(event, bytes):
            super().note_event(Event(event) if isinstance(event, dict) else event)
            return
        *lines, self._unread = (self._unread + event).split(b"\n")
        for parsed in parse_events(lines):
            super().note_event(parsed)

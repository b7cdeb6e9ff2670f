"""Model calls, and the sum that tells whether Claude Code made others."""

import os
from collections import ChainMap, Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from turntrace import Span
from turntrace_adapterkit.apis import messages_counts
from turntrace_llm import llm_request

from ._transcripts import PastCall

SYNTHETIC = "<synthetic>"  # the model of an answer that Claude Code made up itself, such as an error's text
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "aws.bedrock",
    "CLAUDE_CODE_USE_VERTEX": "gcp.vertex_ai",
    "CLAUDE_CODE_USE_FOUNDRY": "azure.ai.inference",
}
_TOTALS = {
    "input_tokens": ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
    "output_tokens": ("outputTokens",),
    "cache_read_tokens": ("cacheReadInputTokens",),
    "cache_write_tokens": ("cacheCreationInputTokens",),
}


class Models:
    """Opens and ends the requests of one Claude Code process."""

    def __init__(self, given: dict[str, str]) -> None:
        env = ChainMap(given, os.environ)
        clouds = [name for key, name in _CLOUDS.items() if env.get(key, "").lower() in ("1", "true")]
        self._provider = clouds[0] if clouds else "anthropic"
        self._host = None if clouds else urlsplit(env.get("ANTHROPIC_BASE_URL", "")).hostname
        self._unexplained: Counter[str] = Counter()
        self._reported_models: set[str] = set()
        self._seen_models: set[str] = set()

    def start(self, model: str | None, parent: Span, at: int | None = None) -> Span:
        return llm_request(model, self._provider, parent=parent, host=self._host).start(at=at)

    def describe(self, span: Span, message: Mapping[str, Any]) -> None:
        """Until a message has a stop reason, its count of output tokens is only a placeholder."""
        usage, reason = message.get("usage") or {}, message.get("stop_reason")
        counts = messages_counts(usage)
        if not reason:
            counts.pop("output_tokens", None)
        self._seen_models.add(str(message.get("model")))
        for name in _TOTALS.keys() & counts.keys():
            self._unexplained[name] -= counts[name] - span.fields.get(name, 0)
        span.set(
            response_id=message.get("id"),
            response_model=message.get("model"),
            finish_reasons=[reason] if reason else None,
            service_tier=usage.get("service_tier"),
            speed=usage.get("speed"),
            web_searches=(usage.get("server_tool_use") or {}).get("web_search_requests") or None,
            **counts,
        )

    def write(self, call: PastCall, parent: Span) -> None:
        if call.message.get("model") != SYNTHETIC:
            span = self.start(call.message.get("model"), parent, at=call.start)
            self.describe(span, call.message)
            span.end(at=call.end)

    def note_totals(self, by_model: Mapping[str, Any]) -> None:
        """What Claude Code says that it has used since its last result."""
        self._reported_models.update(by_model)
        for usage in by_model.values():
            self._unexplained.update({name: sum(usage.get(key, 0) for key in keys) for name, keys in _TOTALS.items()})

    def write_the_rest(self, parent: Span) -> None:
        """One request without length, for tokens of calls that no message told of, such as a compaction's.

        Every call has input. A rest that is only output belongs to calls whose own count is unknown, and stays so.
        """
        rest, self._unexplained = +self._unexplained, Counter()
        models = self._reported_models - self._seen_models or self._reported_models
        self._reported_models, self._seen_models = set(), set()
        if rest["input_tokens"]:
            span = self.start(models.pop() if len(models) == 1 else None, parent)
            span.set(**{name: rest[name] for name in _TOTALS})
            span.end(at=span.start_time)

"""One call of a chat model. Its span is current around the model's client, whose own adapter then fills it in."""

import functools
from collections import Counter
from itertools import takewhile
from typing import Any

import turntrace
from langchain_core.prompt_values import PromptValue
from turntrace_adapterkit import end_request, fill_in, first_token, framework_request, has_usage, loops, open_request
from turntrace_adapterkit.loops import ToolRef
from turntrace_adapterkit.messages import capturing, get, tools

from . import _content
from ._adapter import chain_adapter as adapter
from ._run import GraphRun

_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure_ai": "azure.ai.inference",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "mistralai": "mistral_ai",
    "xai": "x_ai",
}
# By the end of LangChain's key, which may start with a service tier.
_DETAILS = {
    "cache_read": ("cache_read_tokens",),
    "cache_creation": ("cache_write_tokens",),
    "ephemeral_5m_input_tokens": ("cache_write_tokens",),
    "ephemeral_1h_input_tokens": ("cache_write_tokens", "cache_write_1h_tokens"),
    "reasoning": ("reasoning_tokens",),
}


class Request:
    def __init__(self, model: Any, prompt: Any, options: dict[str, Any], step: loops.Step | None) -> None:
        names = (getattr(model, key, None) for key in ("model_name", "model", "model_id", "deployment_name"))
        name = options.get("model") or next((name for name in names if name and isinstance(name, str)), None)
        parent = step.parent if step else None
        self.span = framework_request(name or type(model).__name__, _provider(model.__class__), parent)
        self._step = step
        self._chunks: list[Any] = []
        if step:
            step.start(self.span)
        if capturing(self.span):
            self._capture(prompt, options.get("tools"))

    @adapter.guarded
    def _capture(self, prompt: Any, definitions: Any) -> None:
        self.span.set(input_messages=_content.of_prompt(prompt), tool_definitions=tools(definitions) or None)

    @adapter.guarded
    def note_chunk(self, chunk: Any) -> None:
        message = getattr(chunk, "message", chunk)
        self._chunks.append(message)
        self.span.mark_item()
        if message.content or getattr(message, "tool_call_chunks", None):
            first_token(self.span)

    def end(self, result: Any = None, error: BaseException | None = None) -> None:
        """`result` is that of `generate`. A stream has none."""
        self._note_answer(result, is_whole=error is None)
        end_request(self.span, error)
        if self._step:
            adapter.guarded(self._step.end)(error)

    @adapter.guarded
    def _note_answer(self, result: Any, is_whole: bool) -> None:
        """The replies are a stream's chunks, or one message for each prompt. Either way, their usage adds up."""
        span, chunks = self.span, self._chunks
        replies = [choices[0].message for choices in result.generations if choices] if result else chunks
        if len(replies) > 1 and not chunks:  # a client's adapter may have seen only the last prompt of several
            span.set(**_facts(replies))
        elif not has_usage(span):
            fill_in(span, **_facts(replies))
        if not replies or not (self._step or capturing(span)):
            return
        answers = [chunks[0] + chunks[1:]] if len(chunks) > 1 else replies
        if capturing(span):
            span.set(output_messages=_content.of_answers(answers, is_whole))
        if self._step and is_whole:
            calls = getattr(answers[0], "tool_calls", ())
            self._step.answered([ToolRef.of(call.get("id"), call.get("name")) for call in calls])


@adapter.guarded
def begin(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request | None:
    """None inside a request that is already open, since one model's method may call another's."""
    if not adapter.on or open_request():
        return None
    here, prompt = turntrace.current(), args[0] if args else kwargs.get("messages", kwargs.get("input"))
    # Outside a graph, the call may be a step of a loop that the app has written itself.
    step = None if GraphRun.around(here) else loops.begin(_last_results(prompt))
    return Request(model, prompt, kwargs, step) if here or step else None


def _last_results(prompt: Any) -> list[ToolRef]:
    """The tool results that a prompt ends with."""
    messages = getattr(prompt, "messages", None) if isinstance(prompt, PromptValue) else prompt
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], list):  # a batch of one
        messages = messages[0]
    if not isinstance(messages, list | tuple):
        return []
    last = list(takewhile(lambda message: get(message, "tool_call_id"), reversed(messages)))
    return [ToolRef.of(get(m, "tool_call_id"), get(m, "name"), get(m, "status") == "error") for m in reversed(last)]


@functools.lru_cache(maxsize=256)
def _provider(kind: type) -> str | None:
    for base in kind.__mro__:
        prefix, _, package = base.__module__.partition(".")[0].partition("_")
        if base.__name__ == "AzureChatOpenAI":
            return "azure.ai.openai"
        if prefix == "langchain" and package not in ("", "core", "community", "classic"):
            return _PROVIDERS.get(package, package)
    return None


def _facts(replies: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    usage: Counter[str] = Counter()
    for reply in replies:
        about, reason = reply.response_metadata, _content.finish_reason(reply)
        said = {"response_id": about.get("id"), "response_model": about.get("model_name")}
        found |= {name: value for name, value in {**said, "finish_reasons": reason and [reason]}.items() if value}
        if counts := getattr(reply, "usage_metadata", None):
            usage.update(_usage(counts))
    return {**found, **usage}


def _usage(counts: Any) -> Counter[str]:
    if counts.get("total_cost") == 0:  # LangChain's mark on a reply from its own cache
        return Counter(input_tokens=0, output_tokens=0)
    usage = Counter({name: counts[name] for name in ("input_tokens", "output_tokens") if name in counts})
    details = {**(counts.get("input_token_details") or {}), **(counts.get("output_token_details") or {})}
    if details.get("ephemeral_5m_input_tokens") or details.get("ephemeral_1h_input_tokens"):
        details.pop("cache_creation", None)  # their sum, or zero
    for key, count in details.items():
        for name in _DETAILS.get(key.removeprefix("priority_").removeprefix("flex_"), ()) if count is not None else ():
            usage[name] += count
    return usage

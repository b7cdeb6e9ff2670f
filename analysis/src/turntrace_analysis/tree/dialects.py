"""What a record means, as turntrace, qwen-code, Claude Code, the GenAI conventions or OpenInference write it."""

import functools
from typing import Any

from turntrace_export.otlp import Attribute, Record, hex_id, plain

from turntrace_analysis.spans import BRIDGE, DUPLICATE, FOREIGN, UNCOUNTED, UNTYPED, Call, Span

AGENT = "agent "  # an interaction if it turns out to be outermost, else a subagent; no real type ends in a space

CATEGORY = {
    "llm_request": "model",
    "tool.blocked_on_user": "user",
    "tool.execution": "tool",
    "hook": "hook",
    "tool": "tool",
    "interaction": "other",
    "subagent": "other",
}
BUILT_IN = FOREIGN | {*CATEGORY, AGENT}  # every other type is a custom one
_OPERATIONS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "embeddings"), "llm_request"),
    "execute_tool": "tool",
    "invoke_agent": AGENT,
}
_OPENINFERENCE_KINDS = {"LLM": "llm_request", "EMBEDDING": "llm_request", "TOOL": "tool", "AGENT": AGENT}

# The keys that can hold each fact, best first. One that starts with a dot stands under any namespace.
_MODEL = ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "embedding.model_name", "model")
_TOOL = ("gen_ai.tool.name", "tool.name", "tool_name")
_AGENT = ("gen_ai.agent.name", "agent.name", ".subagent.name")
_NAMES = {
    "llm_request": _MODEL,
    "tool": _TOOL,
    "tool.blocked_on_user": _TOOL,
    "tool.execution": _TOOL,
    "hook": ("hook_event",),
    "interaction": _AGENT[:2],
    "subagent": _AGENT,
    AGENT: _AGENT,
}
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "input_tokens"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion", "output_tokens"),
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cached_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read",
        "cache_read_tokens",
    ),
    (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
        "llm.token_count.prompt_details.cache_write",
        "cache_creation_tokens",
    ),
    (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "thoughts_token_count",
    ),
)
_COST = (".cost_usd", "cost_usd", "llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_PROVIDER = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
_ENDINGS = (".outcome", ".subagent.status", ".turn_status", "tool.failure_kind", "execution_status")
_INTERRUPTIONS = {name: name for name in ("cancelled", "aborted", "denied", "paused")}
_FAILED = frozenset({2, "2", "STATUS_CODE_ERROR", "ERROR", "Error"})
_MAX_TOKENS = 10**15  # anything from here up, like anything negative, is not a count


class _Layout:
    """Where each fact stands in spans of one type with the same attribute keys. There are few of these in any input."""

    def __init__(self, type: str, keys: tuple[str, ...]) -> None:
        self.type = type
        self.category = CATEGORY.get(type, "other" if type in BUILT_IN else type)
        self.name = _find(keys, _NAMES.get(type, ()))
        self.own_fields = [at for at, key in enumerate(keys) if type not in BUILT_IN and f".{type}." in key]
        self.hook_name = _find(keys, ("hook_name",)) if type == "hook" else None
        # Bare keys such as `input_tokens` could mean anything on another span.
        is_request = type == "llm_request"
        self.tokens = [_find(keys, tuple(key for key in each if is_request or "." in key)) for each in _TOKENS]
        self.cache_is_apart = self.tokens[0] is not None and keys[self.tokens[0]] == "input_tokens"
        self.cost = _find(keys, _COST if is_request else _COST[2:])
        self.model = _find(keys, _MODEL)
        self.provider = _find(keys, _PROVIDER)
        self.has_call = is_request or (type not in UNCOUNTED and self.tokens[:2] != [None, None])
        self.endings = [at for at, key in enumerate(keys) if key.endswith(_ENDINGS)]
        self.success = _find(keys, ("success",)) if type in CATEGORY else None
        self.resumes = _find(keys, ("turntrace.resumes",))
        self.swept = _find(keys, (".span.ttl_expired",))
        self.background = _find(keys, ("turntrace.background",))
        self.is_ordinary = not self.endings and self.success is self.resumes is self.swept is self.background is None


def _find(keys: tuple[str, ...], wanted: tuple[str, ...]) -> int | None:
    for each in wanted:
        if each[0] != ".":
            if each in keys:
                return keys.index(each)
        elif found := [key for key in keys if key.endswith(each) and not key.endswith(".usage" + each)]:
            return keys.index(min(found, key=len))
    return None


class _Layouts(dict[str, _Layout]):
    """The layouts of spans with the same attribute keys, by type."""

    def __init__(self, *keys: str) -> None:
        self.attribute_keys = keys
        self.is_duplicate = _find(keys, ("turntrace.duplicate",))
        self.is_bridged, self.type, self.operation, self.kind = (
            _find(keys, (key,))
            for key in ("log.bridge", "turntrace.type", "gen_ai.operation.name", "openinference.span.kind")
        )

    def __missing__(self, type: str) -> _Layout:
        return self.setdefault(type, _Layout(type, self.attribute_keys))


_layouts = functools.lru_cache(maxsize=4096)(_Layouts)


@functools.lru_cache(maxsize=4096)
def _type_of_name(name: str) -> str | None:
    if " " in name:  # `execute_tool git.hook` is no hook
        return None
    return next((type for type in CATEGORY if name == type or name.endswith("." + type)), None)


def interpret(record: Record) -> Span:
    """A record as a span that has no relatives yet. It runs for every span, so it does as little as it can."""
    attributes = record.attributes or []
    layouts = _layouts(*[attribute.key for attribute in attributes])
    if layouts.is_bridged is not None and _value(attributes, layouts.is_bridged) in (True, "true"):
        layout = layouts[BRIDGE]
    elif layouts.is_duplicate is not None and _value(attributes, layouts.is_duplicate) is True:
        layout = layouts[DUPLICATE]
    else:
        layout = layouts[
            _text(attributes, layouts.type)
            or _type_of_name(record.name)
            or _OPERATIONS.get(_text(attributes, layouts.operation) or "")
            or _OPENINFERENCE_KINDS.get((_text(attributes, layouts.kind) or "").upper())
            or UNTYPED
        ]
    name = _text(attributes, layout.name)
    if layout.hook_name is not None and (hook_name := _text(attributes, layout.hook_name)):
        name = hook_name if not name or hook_name.startswith(name) else f"{name} {hook_name}"
    elif layout.own_fields:
        name = next((text for at in layout.own_fields if isinstance(text := _value(attributes, at), str)), None)
    end, status = record.end_time_unix_nano or 0, record.status
    start = record.start_time_unix_nano or end
    span = Span(
        hex_id(record.span_id, 16),
        hex_id(record.parent_span_id, 16),
        layout.type,
        name or _own_name(record.name, layout.type),
        start,
        end if end > start else start,
        record.unfinished or ("lost" if not end else "failed" if status and status.code in _FAILED else "completed"),
        layout.category,
        record,
        [],
        _call(layout, attributes) if layout.has_call else None,
    )
    if not layout.is_ordinary:
        _read_ending(span, layout, attributes)
    return span


@functools.lru_cache(maxsize=4096)
def _own_name(span_name: str, type: str) -> str:
    """What is left of a span's name without the part that only repeats its type."""
    if type not in FOREIGN and (span_name == type or span_name.endswith("." + type)):
        return ""
    operation, _, rest = span_name.partition(" ")
    return rest if operation in _OPERATIONS or operation == type else span_name


def _read_ending(span: Span, layout: _Layout, attributes: list[Attribute]) -> None:
    span.resumes = hex_id(_text(attributes, layout.resumes), 16)
    span.swept = _value(attributes, layout.swept) is True
    span.background = _value(attributes, layout.background) is True
    record = span.record
    if span.outcome in ("running", "lost") or span.type in FOREIGN:
        return
    said = (_INTERRUPTIONS.get(_text(attributes, at) or "") for at in layout.endings)
    if record.status and record.status.code in (1, "STATUS_CODE_OK") and not span.swept:
        return
    if interruption := next(filter(None, said), "aborted" if span.swept else None):
        span.outcome = interruption
    elif _value(attributes, layout.success) in (False, "false"):
        span.outcome = "failed"


def _call(layout: _Layout, attributes: list[Attribute]) -> Call:
    given, output, read, written, reasoning = [None if at is None else _count(attributes, at) for at in layout.tokens]
    cached = (read or 0) + (written or 0)
    # Anthropic's API counts the cache apart from the input, and some producers pass that on.
    if given is not None and (layout.cache_is_apart or cached > given):
        given += cached
    cost = None if layout.cost is None else _number(_value(attributes, layout.cost))
    return Call(
        given,
        output,
        read,
        written,
        reasoning,
        cost,
        _text(attributes, layout.model),
        _text(attributes, layout.provider),
    )


def _value(attributes: list[Attribute], at: int | None) -> Any:
    value = None if at is None else attributes[at].value
    return value and value.plain()


def _text(attributes: list[Attribute], at: int | None) -> str | None:
    if at is None or (value := attributes[at].value) is None:
        return None
    return value.string_value or (None if (other := value.plain()) is None else str(other))


def _count(attributes: list[Attribute], at: int) -> int | None:
    value = attributes[at].value
    count = value.int_value if value else None
    if count is not None and 0 <= count < _MAX_TOKENS:
        return count
    number = _number(_value(attributes, at))
    return None if number is None else int(number)


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _MAX_TOKENS else None


def invoker_of(span: Span) -> tuple[str, str] | None:
    """The trace id and span id of what launched an agent that is the root of its own trace."""
    links = span.record.links or []
    for link in links:
        if any(key.endswith("link.kind") and kind == "invoker" for key, kind in plain(link.attributes).items()):
            return hex_id(link.trace_id, 32), hex_id(link.span_id, 16)
    if span.type != "subagent":
        return None
    attributes = span.attributes  # some back ends drop links
    for key, trace_id in attributes.items():
        if key.endswith(".invoker.trace_id"):
            return hex_id(str(trace_id), 32), hex_id(str(attributes.get(key.removesuffix("trace_id") + "span_id")), 16)
    return (hex_id(links[0].trace_id, 32), hex_id(links[0].span_id, 16)) if links else None


def agent_hosted_by(tool: Span) -> str | None:
    """The name of a subagent that has no span of its own, and whose spans sit in this tool, as Claude Code's do."""
    if tool.type != "tool":
        return None
    inside = tool.children + [
        span for child in tool.children if child.type == "tool.execution" for span in child.children
    ]
    for span in inside:
        if span.type in ("llm_request", "tool"):
            attributes = span.attributes
            if "agent_id" not in attributes or attributes["agent_id"] == tool.attributes.get("agent_id"):
                return None
            return str(tool.attributes.get("subagent_type") or attributes.get("query_source") or attributes["agent_id"])
    return None

"""Whether two spans look like one call, by their ids, names, counts and times."""

import msgspec

from turntrace_analysis.spans import AGENTS, Call, Span

SLACK_NS = 5_000_000
_SLACK_SHARE = 0.2
_ESTIMATE_SHARE = 0.1  # by which an estimate of a prompt's tokens may be off
_SIDES = ("input_tokens", "output_tokens")


def is_same_call(one: Span, other: Span) -> bool:
    if one.type in AGENTS:
        return is_same_agent(one, other)
    differing = [field for field in _SIDES if len({_counts(one, field), _counts(other, field)} - {None}) == 2]
    if id_of(one) and id_of(other):
        # Producers count the cache or the reasoning in their own ways, but rarely both.
        return id_of(one) == id_of(other) and len(differing) < 2 and (one.type != "tool" or same_name(one, other))
    if "output_tokens" in differing or not same_name(one, other) or not _may_have_one_prompt(one.call, other.call):
        return False
    has_same_counts = not differing and all(span.call and span.call.output_tokens for span in (one, other))
    is_served = one.type == "tool" and one.record.resource != other.record.resource and (one.is_mcp or other.is_mcp)
    is_exact, has_evidence = one.is_exact and other.is_exact, has_same_counts or is_served
    if one.record.scope == other.record.scope and (is_exact or (one.record.scope and not has_evidence)):
        return not distance(one, other)  # else they are two workers that do the same at the same time
    return _nearly_coincide(one, other) or (has_evidence and _one_covers_other(one, other))


def may_be_last_attempt(attempt: Span, request: Span) -> bool:
    """Whether an attempt ends with a request, and neither their ids nor their counts tell them apart."""
    if id_of(attempt) and id_of(request):
        return id_of(attempt) == id_of(request)
    outputs = {_counts(attempt, "output_tokens"), _counts(request, "output_tokens")} - {None}
    has_same_counts = len(outputs) < 2 and _may_have_one_prompt(attempt.call, request.call)
    return has_same_counts and attempt.outcome == request.outcome and is_near(attempt.end, request.end, request)


def is_near(one: int, other: int, span: Span) -> bool:
    """Whether two moments are as good as one, for a span of this length."""
    return abs(one - other) <= max(SLACK_NS, _SLACK_SHARE * span.duration)


def is_same_agent(one: Span, other: Span) -> bool:
    """Two libraries in one process can each trace an agent. Two agents of one name can also run at once."""
    return (
        one.record.scope != other.record.scope
        and one.record.resource == other.record.resource
        and one.name == other.name
        and not (one.inferred or other.inferred)
        and _nearly_coincide(one, other)
    )


def wraps_same_tool_call(outer: Span, inner: Span) -> bool:
    # An MCP server knows neither the model's call id nor the prefix that the client gives the tool's name.
    is_served = outer.record.resource != inner.record.resource or inner.is_mcp
    if is_served and inner.name and outer.name.endswith(inner.name):
        prefix = outer.name.removesuffix(inner.name)
        is_same_name = not prefix or (not prefix[-1].isalnum() and _is_mcp(outer, inner))
        ids = id_of(outer), id_of(inner)
        if is_same_name and (_is_mcp(outer, inner) or not all(ids)):
            return True
    one, other = id_of(outer), id_of(inner)
    if one and other:
        return one == other
    if outer.is_exact and inner.is_exact and not (one or other) and outer.record.scope == inner.record.scope:
        return outer.name == inner.name and not distance(outer, inner)  # else it is a function that calls itself
    return outer.name == inner.name and _nearly_coincide(outer, inner)


def _is_mcp(outer: Span, inner: Span) -> bool:
    step: Span | None = inner
    while step is not None and step is not outer.parent:
        if step.is_mcp:
            return True
        step = step.parent
    return False


def unlikeness(one: Span, other: Span) -> tuple[bool, int, bool, bool, bool, str, str]:
    return (
        not (id_of(one) and id_of(other)),
        distance(one, other),
        one.parent is not other.parent,
        one.outcome != other.outcome,
        any(_counts(one, field) != _counts(other, field) for field in _SIDES),
        one.span_id,
        other.span_id,
    )


def _counts(span: Span, field: str) -> int | None:
    return getattr(span.call, field, None)


def _may_have_one_prompt(one: Call | None, other: Call | None) -> bool:
    """One library may leave the cache out of its count, or estimate it."""
    if not (one and one.input_tokens and other and other.input_tokens):
        return True
    larger = one if one.input_tokens > other.input_tokens else other
    cached = (larger.cache_read_tokens or 0) + (larger.cache_write_tokens or 0)
    least, most = sorted((one.input_tokens, other.input_tokens))
    return least >= (1 - _ESTIMATE_SHARE) * (most - cached)


def same_name(one: Span, other: Span) -> bool:
    """A model's name can have its provider in front and its date behind, and a tool's name its server in front."""
    if one.type == "tool":
        return one.name == other.name or _has_prefix(one.name, other.name) or _has_prefix(other.name, one.name)
    short, long = sorted((_model_of(one), _model_of(other)), key=len)
    return not short or short == long or (long.startswith(short) and long[len(short) + 1 :][:1].isdigit())


def _has_prefix(name: str, bare: str) -> bool:
    return name.endswith(("__" + bare, "." + bare, "/" + bare, ":" + bare))


def _model_of(request: Span) -> str:
    return ((request.call and request.call.model) or "").rpartition("/")[2].lower()


def writer_key(span: Span) -> bytes:
    """The library and the process. Some formats drop the scope, and then the span's name has to stand for it."""
    record = span.record
    return msgspec.json.encode(((record.scope and record.scope.name) or record.name, record.resource))


def id_of(span: Span) -> str | None:
    found = span.fact("call_id" if span.type == "tool" else "response_id")
    return str(found) if found else None


def overlap(one: Span, other: Span) -> bool:
    return (one.start < other.end and other.start < one.end) or one.start == other.start


def distance(one: Span, other: Span) -> int:
    return abs(one.start - other.start) + abs(one.end - other.end)


def _one_covers_other(one: Span, other: Span) -> bool:
    return (one.start <= other.start) == (one.end >= other.end)


def _nearly_coincide(one: Span, other: Span) -> bool:
    return distance(one, other) <= max(SLACK_NS, _SLACK_SHARE * max(one.duration, other.duration))

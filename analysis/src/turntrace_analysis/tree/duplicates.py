"""Two spans for one call are one node, whether they are nested, side by side or in two processes."""

from bisect import bisect_left
from collections import defaultdict

import msgspec

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENTS, Call, Span, ancestors_of, nearest_above
from turntrace_analysis.tree.ancestry import Ancestry
from turntrace_analysis.tree.calls import combined

_SLACK_NS = 5_000_000
_SLACK_SHARE = 0.2
_ESTIMATE_SHARE = 0.1  # by which an estimate of a prompt's tokens may be off
_NEIGHBOURS = 16  # how many spans on either side, by start, can be a span's twin without sharing an id
_SIDES = ("input_tokens", "output_tokens")
_WORK = AGENTS | {"tool", "llm_request"}


def merge_duplicates(draft: Draft) -> None:
    _merge_nested(draft)
    had_requests = ancestors_of([span for span in draft.spans if span.type == "llm_request"])
    for types in (AGENTS, frozenset({"llm_request"}), frozenset({"tool"})):
        _merge_side_by_side(draft, types)
    _drop_inferred_tools(draft)
    _drop_emptied_agents(draft, had_requests)


def _merge_nested(draft: Draft) -> None:
    """Of a tool or an agent inside its twin, the outer one stays, as it also covers the approval and the transport."""
    above = nearest_above(draft.spans, _WORK)
    keepers: dict[Span, Span] = {}
    for inner, outer in above.items():
        outer = outer and keepers.get(outer, outer)
        if outer is None or outer.inferred or not _overlap(outer, inner):
            continue
        if inner.type == outer.type == "tool":
            is_twin = _wraps_same_tool_call(outer, inner)
        else:
            is_twin = inner.type in AGENTS and outer.type in AGENTS and _is_same_agent(outer, inner)
        if is_twin:
            keepers[inner] = outer
            _take_over(outer, inner)
            draft.mark_duplicate(inner, inner.parent)


def _wraps_same_tool_call(outer: Span, inner: Span) -> bool:
    # An MCP server knows neither the model's call id nor the prefix that the client gives the tool's name.
    is_served = outer.record.resource != inner.record.resource or inner.is_mcp
    if is_served and inner.name and outer.name.endswith(inner.name):
        prefix = outer.name.removesuffix(inner.name)
        is_same_name = not prefix or (not prefix[-1].isalnum() and _is_mcp(outer, inner))
        ids = _id_of(outer), _id_of(inner)
        if is_same_name and (_is_mcp(outer, inner) or not all(ids)):
            return True
    one, other = _id_of(outer), _id_of(inner)
    if one and other:
        return one == other
    if outer.is_exact and inner.is_exact and not (one or other) and outer.record.scope == inner.record.scope:
        return outer.name == inner.name and not _distance(outer, inner)  # else it is a function that calls itself
    return outer.name == inner.name and _nearly_coincide(outer, inner)


def _is_mcp(outer: Span, inner: Span) -> bool:
    step: Span | None = inner
    while step is not None and step is not outer.parent:
        if step.is_mcp:
            return True
        step = step.parent
    return False


def _is_same_agent(one: Span, other: Span) -> bool:
    """Two libraries in one process can each trace an agent. Two agents of one name can also run at once."""
    return (
        one.record.scope != other.record.scope
        and one.record.resource == other.record.resource
        and one.name == other.name
        and not (one.inferred or other.inferred)
        and _nearly_coincide(one, other)
    )


def _merge_side_by_side(draft: Draft, types: frozenset[str]) -> None:
    by_writer = defaultdict(list)
    for span in draft.spans:
        if span.type in types and not span.inferred:
            by_writer[_writer(span)].append(span)
    if len(by_writer) < 2:
        return
    writer_of = {span: writer for writer, spans in by_writer.items() for span in spans}
    tree = Ancestry(draft.spans)
    pairs = [
        (one, other)
        for one, other in _candidates(list(writer_of))
        if writer_of[one] != writer_of[other] and tree.may_be_twins(one, other) and _is_same(one, other)
    ]
    # The closest pairs go first, and a writer has one span for each call, so that look-alikes pair off.
    keepers: dict[Span, Span] = {}
    writers = {span: {writer} for span, writer in writer_of.items()}
    for one, other in sorted(pairs, key=lambda pair: _unlikeness(*pair)):
        while one in keepers:
            one = keepers[one]
        while other in keepers:
            other = keepers[other]
        if writers[one].isdisjoint(writers[other]):
            twin, keeper = sorted((one, other), key=lambda span: _merit(span, tree))
            keepers[twin] = keeper
            writers[keeper] |= writers[twin]
            _replace(draft, twin, keeper, tree)


def _unlikeness(one: Span, other: Span) -> tuple[bool, int, bool, bool, bool, str, str]:
    return (
        not (_id_of(one) and _id_of(other)),
        _distance(one, other),
        one.parent is not other.parent,
        one.outcome != other.outcome,
        any(_counts(one, field) != _counts(other, field) for field in _SIDES),
        one.span_id,
        other.span_id,
    )


def _counts(span: Span, field: str) -> int | None:
    return getattr(span.call, field, None)


def _writer(span: Span) -> bytes:
    """The library and the process. Some formats drop the scope, and then the span's name has to stand for it."""
    record = span.record
    return msgspec.json.encode(((record.scope and record.scope.name) or record.name, record.resource))


def _candidates(spans: list[Span]) -> set[tuple[Span, Span]]:
    """The pairs that start close together, among all the spans and among those with one id."""
    spans.sort(key=lambda span: (span.start, span.end, span.span_id))
    by_id = defaultdict(list)
    for span in spans:
        if found := _id_of(span):
            by_id[found].append(span)
    return {
        (span, other)
        for group in (spans, *by_id.values())
        for number, span in enumerate(group)
        for other in group[number + 1 : number + 1 + 2 * _NEIGHBOURS]
        if _overlap(span, other)
    }


def _is_same(one: Span, other: Span) -> bool:
    if one.type in AGENTS:
        return _is_same_agent(one, other)
    differing = [field for field in _SIDES if len({_counts(one, field), _counts(other, field)} - {None}) == 2]
    if _id_of(one) and _id_of(other):
        # Producers count the cache or the reasoning in their own ways, but rarely both.
        return _id_of(one) == _id_of(other) and len(differing) < 2 and (one.type != "tool" or _same_name(one, other))
    if "output_tokens" in differing or not _same_name(one, other) or not _may_have_one_prompt(one.call, other.call):
        return False
    has_same_counts = not differing and all(span.call and span.call.output_tokens for span in (one, other))
    is_served = one.type == "tool" and one.record.resource != other.record.resource and (one.is_mcp or other.is_mcp)
    is_exact, has_evidence = one.is_exact and other.is_exact, has_same_counts or is_served
    if one.record.scope == other.record.scope and (is_exact or (one.record.scope and not has_evidence)):
        return not _distance(one, other)  # else they are two workers that do the same at the same time
    return _nearly_coincide(one, other) or (has_evidence and _one_covers_other(one, other))


def _may_have_one_prompt(one: Call | None, other: Call | None) -> bool:
    """One library may leave the cache out of its count, or estimate it."""
    if not (one and one.input_tokens and other and other.input_tokens):
        return True
    larger = one if one.input_tokens > other.input_tokens else other
    cached = (larger.cache_read_tokens or 0) + (larger.cache_write_tokens or 0)
    least, most = sorted((one.input_tokens, other.input_tokens))
    return least >= (1 - _ESTIMATE_SHARE) * (most - cached)


def _same_name(one: Span, other: Span) -> bool:
    """A model's name can have its provider in front and its date behind, and a tool's name its server in front."""
    if one.type == "tool":
        return one.name == other.name or _has_prefix(one.name, other.name) or _has_prefix(other.name, one.name)
    short, long = sorted((_model_of(one), _model_of(other)), key=len)
    return not short or short == long or (long.startswith(short) and long[len(short) + 1 :][:1].isdigit())


def _has_prefix(name: str, bare: str) -> bool:
    return name.endswith(("__" + bare, "." + bare, "/" + bare, ":" + bare))


def _model_of(request: Span) -> str:
    return ((request.call and request.call.model) or "").rpartition("/")[2].lower()


def _id_of(span: Span) -> str | None:
    found = span.fact("call_id" if span.type == "tool" else "response_id")
    return str(found) if found else None


def _overlap(one: Span, other: Span) -> bool:
    return (one.start < other.end and other.start < one.end) or one.start == other.start


def _distance(one: Span, other: Span) -> int:
    return abs(one.start - other.start) + abs(one.end - other.end)


def _one_covers_other(one: Span, other: Span) -> bool:
    return (one.start <= other.start) == (one.end >= other.end)


def _nearly_coincide(one: Span, other: Span) -> bool:
    return _distance(one, other) <= max(_SLACK_NS, _SLACK_SHARE * max(one.duration, other.duration))


def _merit(span: Span, tree: Ancestry) -> tuple[bool, bool, bool, int, str]:
    is_reported = span.call is not None and span.call.is_reported
    return span.is_exact, tree.agent_above[span] is not None, is_reported, span.duration, span.span_id


def _replace(draft: Draft, twin: Span, keeper: Span, tree: Ancestry) -> None:
    _take_over(keeper, twin)
    if keeper.holds(twin) or twin.holds(keeper):  # since an earlier merge
        draft.mark_duplicate(twin, twin.parent)
        return
    if tree.stands_better(twin, keeper):
        draft.move(keeper, twin.parent)
    has_own_parts = keeper.type == "tool" and any(child.type.startswith("tool.") for child in keeper.children)
    for child in list(twin.children) if has_own_parts else ():
        if child.type.startswith("tool."):
            draft.mark_duplicate(child, twin)
    draft.mark_duplicate(twin, keeper)


def _take_over(keeper: Span, twin: Span) -> None:
    keeper.call = combined(keeper.call, twin.call)
    if keeper.type == "tool" and keeper.outcome == "completed" and twin.outcome == "failed":
        keeper.outcome = "failed"


def _drop_inferred_tools(draft: Draft) -> None:
    """An inferred tool covers the whole gap between two requests, and gives way to a real span in that gap."""
    inferred = [span for span in draft.spans if span.type == "tool" and span.inferred]
    if not inferred:
        return
    real = sorted((span for span in draft.spans if span.type == "tool" and not span.inferred), key=lambda s: s.start)
    tree = Ancestry(draft.spans)
    taken = set()
    for guess in inferred:
        for at in range(bisect_left(real, guess.start - _SLACK_NS, key=lambda span: span.start), len(real)):
            tool = real[at]
            if tool.start > guess.end:
                break
            ids = _id_of(tool), _id_of(guess)
            is_same = ids[0] == ids[1] if all(ids) else tool.name == guess.name
            if is_same and tool not in taken and tree.may_be_twins(tool, guess):
                taken.add(tool)
                _replace(draft, guess, tool, tree)
                break


def _drop_emptied_agents(draft: Draft, had_requests: set[Span]) -> None:
    """An agent all of whose work is described elsewhere is a duplicate too."""
    has_work = ancestors_of([span for span in draft.spans if span.type in ("llm_request", "tool")])
    for span in draft.spans:
        if span.type in AGENTS and span in had_requests and span not in has_work:
            draft.mark_duplicate(span, span.parent)

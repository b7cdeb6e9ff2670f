"""Time decides where parents mislead."""

from collections import defaultdict
from operator import attrgetter

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import (
    AGENTS,
    CALLS,
    DUPLICATE,
    FOREIGN,
    OWNERS,
    UNTYPED,
    Span,
    ancestors_of,
    nearest_above,
)
from turntrace_analysis.tree.clocks import ROUNDING_NS

_FILLS = 0.75  # the share of a tool's time from which an agent that ran meanwhile is taken to be its work
_CLOSING = 0.05  # the share of a request after its tools, up to which it is taken to have waited for them
_BY_START = attrgetter("start")


def place_by_time(draft: Draft) -> None:
    if any(span.type in AGENTS and not span.is_exact for span in draft.spans):
        _put_calls_under_agents(draft)
        _put_agents_under_tools(draft)
    _end_requests_at_their_tools(draft.spans)
    _put_work_under_inferred_tools(draft)


def _put_calls_under_agents(draft: Draft) -> None:
    """An agent with no model call beneath it takes the calls and tools that ran beside it, while it was running."""
    spans = draft.spans
    holders = {type: ancestors_of([span for span in spans if span.type == type]) for type in CALLS}
    owners = nearest_above(spans, OWNERS | CALLS)
    empty, loose = defaultdict(list), defaultdict(list)
    cut_off: set[Span | None] = set()  # beneath a parent that is missing
    for span in spans:
        if span.parent in cut_off or (span.parent is None and span.parent_id):
            cut_off.add(span)
        if span.type in AGENTS and not span.is_exact and span not in holders["llm_request"]:
            empty[owners[span]].append(span)
        elif span.type in CALLS or (span.type in AGENTS and not span.is_exact and span in cut_off):
            loose[owners[span]].append(span)

    for owner, agents in empty.items():
        taken = defaultdict(list)
        unspent = {agent: agent.call.input_tokens for agent in agents if agent.call and agent.call.input_tokens}
        for span, around in enclosing(loose[owner], agents):
            fitting = [agent for agent in around if _may_hold(agent, span, holders["tool"], cut_off)]
            if fitting:
                tokens = (span.call and span.call.input_tokens) or 0
                agent = min(fitting, key=lambda each: _misfit(each, unspent.get(each), tokens))
                taken[agent].append(span)
                if agent in unspent:
                    unspent[agent] -= tokens
        for agent, its_spans in taken.items():
            # Inside another agent, the calls may as well be that one's own, while a remote agent works.
            if (
                owner is None
                or unspent.get(agent) == 0
                or (agent not in unspent and _have_one_writer(agent, its_spans))
            ):
                for span in its_spans:
                    draft.move(span, agent)


def _may_hold(agent: Span, span: Span, holds_tool: set[Span], cut_off: set[Span | None]) -> bool:
    if span.type in AGENTS:
        return agent not in cut_off and agent.trace_id == span.trace_id
    if span.type == "tool" and (agent in holds_tool or span.duration >= agent.duration):
        return False
    return span.fact("agent") in (None, agent.name) or not agent.name


def _misfit(agent: Span, unspent: int | None, tokens: int) -> tuple[bool, bool, int]:
    """Among agents that ran at once, their totals tell whose a call is. Otherwise the shortest takes it."""
    return unspent != tokens, unspent is not None and unspent < tokens, agent.duration


def _have_one_writer(agent: Span, spans: list[Span]) -> bool:
    """Whether the agent's own library, and not that of the agent around it, seems to have written these spans."""
    around = agent.parent and agent.parent.record.scope
    return all(span.fact("agent") == agent.name or span.record.scope != around for span in spans)


def _put_agents_under_tools(draft: Draft) -> None:
    """An agent that stands beside a tool, or beside that tool's agent, and fills the tool's time, was run by it."""
    spans = draft.spans
    owners = nearest_above(spans, OWNERS)
    agents = [
        span
        for span in spans
        if span.type in AGENTS and not span.is_exact and not ((owner := owners[span]) and owner.type == "tool")
    ]
    hosts = {owners[span] for span in spans if span.type in AGENTS}
    tools = [span for span in spans if span.type == "tool" and span not in hosts]
    pairs = [
        (agent.name not in tool.name, tool.duration - agent.duration, agent.span_id, tool.span_id, agent, tool)
        for agent, around in enclosing(agents, tools)
        for tool in around
        if agent.duration >= _FILLS * tool.duration or (agent.name and agent.name in tool.name)
    ]
    placed: set[Span] = set()
    for *_, agent, tool in sorted(pairs, key=lambda pair: pair[:4]):
        if agent not in placed and tool not in placed and _is_beside(agent, tool, owners[agent]):
            placed |= {agent, tool}
            draft.move(agent, tool)


def _is_beside(agent: Span, tool: Span, owner: Span | None) -> bool:
    step = tool.parent
    while step is not None and step is not owner and step is not agent:
        step = step.parent
    return step is owner


def _end_requests_at_their_tools(spans: list[Span]) -> None:
    """A framework may keep a request's span open while it runs the tools that the answer asked for."""
    for parent in {span.parent for span in spans if span.type == "llm_request" and not span.is_exact}:
        children = parent.children if parent else []
        requests = [span for span in children if span.type == "llm_request" and not span.is_exact]
        inside = defaultdict(list)
        for tool, around in enclosing([span for span in children if span.type == "tool"], requests):
            if len(around) == 1 and tool.start > around[0].start:
                inside[around[0]].append(tool)
        for request, tools in inside.items():
            if request.end - max(tool.end for tool in tools) <= _CLOSING * request.duration:
                request.end = min(request.end, tools[0].start)


def _put_work_under_inferred_tools(draft: Draft) -> None:
    """An inferred tool was never current, so the queries and requests that it made stand beside it, or its turn."""
    tools = defaultdict(list)
    for span in draft.spans:
        if span.type == "tool" and span.inferred and (turn := span.parent):
            tools[turn].append(span)
            if turn.inferred and turn.parent:
                tools[turn.parent].append(span)
    if not tools:
        return
    holds_typed = ancestors_of([span for span in draft.spans if span.type not in FOREIGN])
    for parent, candidates in tools.items():
        beside = [span for span in parent.children if span.type == UNTYPED and span not in holds_typed]
        for span, around in enclosing(beside, candidates):
            if len(around) == 1:  # among tools that ran at once, nothing says whose it is
                draft.move(span, around[0])


def lift_tools_that_hold_turns(draft: Draft) -> None:
    """A request that is in no turn, but holds one through a tool, would be counted nowhere."""
    tools = [span for span in draft.spans if span.type == "tool" and span.parent and span.parent.type == "llm_request"]
    if not tools:
        return
    agent_above = nearest_above(draft.spans, AGENTS)
    holds_agent = ancestors_of([span for span in draft.spans if span.type in AGENTS])
    for tool in tools:
        if tool.parent and tool in holds_agent and not agent_above[tool]:
            draft.move(tool, tool.parent.parent)


def enclosing(inner: list[Span], outer: list[Span]) -> list[tuple[Span, list[Span]]]:
    """Each of the inner spans, in order of start, with those of the outer ones whose time includes its own."""
    waiting = sorted(outer, key=_BY_START, reverse=True)
    running: list[Span] = []
    found = []
    for span in sorted(inner, key=_BY_START):
        while waiting and waiting[-1].start <= span.start + ROUNDING_NS:
            running.append(waiting.pop())
        running = [each for each in running if each.end + ROUNDING_NS >= span.start]
        found.append((span, [each for each in running if each.end + ROUNDING_NS >= span.end and _overlap(each, span)]))
    return found


def _overlap(outer: Span, inner: Span) -> bool:
    return inner.start <= outer.end and inner.end >= outer.start


def mark_incidental(spans: list[Span]) -> None:
    """Where parents mislead, an untyped span with nothing typed in it may only be open around the real work."""
    holds_typed = ancestors_of([span for span in spans if span.type not in FOREIGN])
    held_duplicate = ancestors_of([span for span in spans if span.type == DUPLICATE])
    in_exact: set[Span | None] = set()
    for span in spans:
        if span.type != UNTYPED:
            if span.is_exact:
                in_exact.add(span)
        elif span.parent in in_exact and span not in held_duplicate:
            in_exact.add(span)
        elif span not in holds_typed:
            span.incidental = True

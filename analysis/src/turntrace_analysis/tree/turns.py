"""Which spans of a tree are turns."""

from collections import Counter

from turntrace_export.otlp import hex_id, plain

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import (
    AGENT,
    AGENTS,
    BUILT_IN,
    CALLS,
    FOREIGN,
    UNTYPED,
    WORKFLOW,
    Call,
    Span,
    ancestors_of,
    walk,
)
from turntrace_analysis.turn import Turn


def resolve_workflows(draft: Draft) -> None:
    """A workflow is an agent if it is outermost or a tool's, and holds more than a single agent."""
    spans = draft.spans
    if not any(span.type == WORKFLOW for span in spans):
        return
    agents: Counter[Span | None] = Counter()  # the outermost beneath each span
    has_work: set[Span | None] = set()  # beneath it, and in no agent
    for span in reversed(spans):
        if span.type in AGENTS:
            agents[span.parent] += 1
        elif span.type in CALLS:
            has_work.add(span.parent)
        else:
            agents[span.parent] += agents[span]
            if span in has_work:
                has_work.add(span.parent)
    in_agent: set[Span | None] = set()
    for span in spans:
        if span.type == WORKFLOW:
            is_agent = span.parent not in in_agent and (span in has_work or agents[span] > 1)
            draft.retype(span, AGENT if is_agent else UNTYPED, None if is_agent else span.record.name)
        if span.type in AGENTS or (span.parent in in_agent and span.type != "tool"):
            in_agent.add(span)


def find_turns(draft: Draft) -> list[Turn]:
    """Also gives each outermost agent its final type."""
    roots = draft.roots
    agents = []
    outside = list(roots)
    for span in outside:
        if span.type in AGENTS or (span.type not in BUILT_IN and _invoker_of(span)):
            agents.append(span)
        else:
            outside += span.children
    for agent in agents:
        if agent.type != "interaction":
            agent.invoker_ids = agent.invoker_ids or _invoker_of(agent)
        if agent.type == AGENT or (agent.type == "interaction" and agent.invoker_ids):
            agent.type = "subagent" if agent.invoker_ids else "interaction"

    heads = list(agents)
    if len(outside) > len(agents) and all(agent.invoker_ids for agent in agents):
        holds_call = ancestors_of([span for span in outside if span.call]) - ancestors_of(agents)
        heads += [_head_of_work(root, holds_call) for root in roots if root in holds_call]
        heads += [root for root in roots if root not in holds_call and _is_a_lone_answer(root)]
    turns = [_turn(head, draft.spans if roots == [head] else walk(head)) for head in heads]
    if len(outside) > len(agents):
        turns += _strays(roots, heads)
    return turns


def _turn(root: Span, spans: list[Span]) -> Turn:
    turn = Turn(root.trace_id, root, spans)
    if not root.is_exact:
        _cover_work(root, spans)
    if root.inferred and root.outcome == "running":
        _end_if_left_unanswered(root, spans)
    if not any(span.call for span in spans) and "model" in turn.unreported:
        root.call = Call(is_total=True)  # so that its usage is unknown, and not zero
    return turn


def _end_if_left_unanswered(root: Span, spans: list[Span]) -> None:
    """An inferred turn stays open for its tools' results. Once the request around it has ended, no tool is running."""
    if root.parent and root.children and all(span.outcome != "running" for span in (root.parent, *spans[1:])):
        root.outcome, root.end = "completed", max(span.end for span in root.children)


def _is_a_lone_answer(root: Span) -> bool:
    """A chat call that a client's instrumentation traced, in a program that traces nothing around it.

    An exact or a named producer has spans for its turns, so a call of theirs outside one was made on the side.
    """
    if root.type != "llm_request" or root.parent_id or root.is_exact or (root.call and root.call.is_embedding):
        return False
    return root.dialect is None or root.dialect.is_convention


def _head_of_work(root: Span, holds_call: set[Span]) -> Span:
    """A root that is far shorter than the work beneath it only started that work."""
    work_end = max(span.end for span in walk(root) if span.call)
    while root.duration < (work_end - root.start) / 2:
        holders = [child for child in root.children if child in holds_call or child.call]
        if len(holders) != 1 or holders[0].call:
            break
        root = holders[0]
    return root


def _cover_work(root: Span, spans: list[Span]) -> None:
    """If no span covers the work, as when one ends on returning a stream, the turn lasts until the work ends."""
    end = max((span.end for span in spans if span.type in CALLS), default=root.end)
    if root.duration < (end - root.start) / 2 and root.outcome == "completed":
        root.end = end


def _strays(roots: list[Span], heads: list[Span]) -> list[Turn]:
    taken, holds_turn = set(heads), ancestors_of(heads)
    strays = []
    rest = [root for root in roots if root not in taken]
    for span in rest:
        if span in holds_turn or (span.type in FOREIGN and not span.call):
            rest += (child for child in span.children if child not in taken)
        else:
            strays.append(Turn(span.trace_id, span, walk(span), stray=True))
    return strays


def _invoker_of(span: Span) -> tuple[str, str] | None:
    """The trace id and span id of what launched an agent that is the root of its own trace."""
    links = span.record.links or []
    for link in links:
        if any(key.endswith("link.kind") and kind == "invoker" for key, kind in plain(link.attributes).items()):
            return hex_id(link.trace_id, 32), hex_id(link.span_id, 16)
    if span.type == AGENT:
        return None
    attributes = span.attributes  # some back ends drop links
    for key, trace_id in attributes.items():
        if key.endswith(".invoker.trace_id"):
            return hex_id(str(trace_id), 32), hex_id(str(attributes.get(key.removesuffix("trace_id") + "span_id")), 16)
    if links and span.type == "subagent":
        return hex_id(links[0].trace_id, 32), hex_id(links[0].span_id, 16)
    return None

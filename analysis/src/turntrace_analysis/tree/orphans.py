"""Work whose parent span is missing, as when a batch was dropped, still belongs to the agent that was running."""

from collections import defaultdict

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENTS, Span, ancestors_of, nearest_above
from turntrace_analysis.tree.placing import enclosing


def adopt(draft: Draft) -> None:
    """Each keeps the id of the parent that it names, so that `check` still finds the broken edge."""
    orphans = [root for root in draft.roots if root.parent_id and root.type not in AGENTS and not root.is_exact]
    if not orphans:
        return
    agents = [span for span in draft.spans if span.type in AGENTS]
    work = [span for span in draft.spans if span.type in ("llm_request", "tool")]
    is_work = (ancestors_of(work) | set(work)) - ancestors_of(agents)
    agent_above = nearest_above(draft.spans, AGENTS)
    for orphan, around in enclosing([orphan for orphan in orphans if orphan in is_work], agents):
        if agent := _innermost([each for each in around if each.trace_id == orphan.trace_id], agent_above):
            named = orphan.parent_id
            draft.move(orphan, agent)
            orphan.parent_id, orphan.adopted = named, True


def _innermost(agents: list[Span], agent_above: dict[Span, Span | None]) -> Span | None:
    """Where two run side by side it could be either's, so it is that of the agent around both, if there is one."""
    inside = defaultdict(list)
    for agent in agents:
        inside[agent_above[agent]].append(agent)
    found = None
    while len(inside[found]) == 1:
        [found] = inside[found]
    return found

"""Finds the agents that a tool started and nobody waited for."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import attrgetter

from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import AGENTS, CALLS, OWNERS, Span, nearest_above
from turntrace_analysis.tree.clocks import ROUNDING_NS

_CLOCK_SKEW_NS = 1_000_000_000  # by which two machines may well differ


def detach_background_runs(draft: Draft) -> None:
    """A run that its tool started and did not wait for is a linked turn of its own."""
    agents = [span for span in draft.spans if span.type in AGENTS and span.parent]
    suspects = [agent for agent in agents if not agent.is_exact or _may_be_background(agent)]
    if not suspects:
        return
    owners, agent_above = nearest_above(draft.spans, OWNERS), nearest_above(draft.spans, AGENTS)
    work_ends = _last_work(draft.spans)
    work_starts = defaultdict(list)
    for span in sorted(draft.spans, key=attrgetter("start")):
        if span.type in CALLS:
            work_starts[agent_above[span]].append(span.start)
    for agent in suspects:
        tool, launcher = owners[agent], agent_above[agent]
        if tool is None or agent.background:
            continue
        if not agent.says_background:
            if tool.type != "tool" or not _outlasts(agent, tool):
                continue
            if not agent.is_exact and launcher and agent.end <= launcher.end + ROUNDING_NS:
                if work_ends.get(agent, 0) <= tool.end + ROUNDING_NS and agent.end >= launcher.end - ROUNDING_NS:
                    agent.end = max(agent.start, tool.end)  # its work was done, but its span was closed with the rest
                    continue
                if not _went_on_meanwhile(work_starts[launcher], agent):
                    continue  # a hand-off, which the turn did wait for
        agent.invoker_ids = tool.trace_id, tool.span_id
        draft.move(agent, None)


def _may_be_background(agent: Span) -> bool:
    parent = agent.parent
    while parent and parent.type not in OWNERS:
        parent = parent.parent
    return agent.says_background or (parent is not None and agent.end > parent.end)


def _outlasts(agent: Span, tool: Span) -> bool:
    """A tool that was cut off, or that is not over, may well have been waiting."""
    if tool.outcome != "completed" or agent.outcome == "cancelled":
        return False
    overhang = agent.end - tool.end
    if agent.record.resource != tool.record.resource and agent.duration <= tool.duration:
        return overhang > _CLOCK_SKEW_NS
    return overhang > ROUNDING_NS and (agent.is_exact or overhang > agent.duration / 10)


def _last_work(spans: list[Span]) -> dict[Span | None, int]:
    """For each span, when the last model call or tool beneath it ended."""
    ends: dict[Span | None, int] = {}
    for span in reversed(spans):
        end = max(ends.get(span, 0), span.end if span.type in CALLS else 0)
        ends[span.parent] = max(ends.get(span.parent, 0), end)
    return ends


def _went_on_meanwhile(work_starts: list[int], agent: Span) -> bool:
    return bisect_right(work_starts, agent.start) < bisect_left(work_starts, agent.end)

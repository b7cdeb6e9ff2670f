"""Where two spans stand in relation to each other, for deciding whether they describe one call."""

from collections.abc import Iterator

from turntrace_analysis.spans import AGENTS, Span, nearest_above


class Ancestry:
    """Answers in constant time whether one span was beneath another when this was made."""

    def __init__(self, spans: list[Span]) -> None:
        self.agent_above = nearest_above(spans, AGENTS)
        self._size = dict.fromkeys(spans, 1)
        for span in reversed(spans):
            if span.parent:
                self._size[span.parent] += self._size[span]
        self._number: dict[Span, int] = {}  # as in a depth-first walk
        for first, siblings in self._families(spans):
            for span in siblings:
                self._number[span] = first
                first += self._size[span]

    def _families(self, spans: list[Span]) -> Iterator[tuple[int, list[Span]]]:
        yield 0, [span for span in spans if span.parent is None]
        for span in spans:
            yield self._number[span] + 1, span.children

    def are_in_line(self, one: Span, other: Span) -> bool:
        return one is other or self._holds(one, other) or self._holds(other, one)

    def may_be_twins(self, one: Span, other: Span) -> bool:
        """Nested spans have been seen to, and the calls of two agents that run side by side are their own."""
        agent, other_agent = self.agent_above[one], self.agent_above[other]
        are_apart = (
            agent and other_agent and one.trace_id == other.trace_id and not self.are_in_line(agent, other_agent)
        )
        return not are_apart and not self.are_in_line(one, other)

    def stands_better(self, one: Span, other: Span) -> bool:
        """Whether the first is further down the same branch, or in an agent while the second is in none."""
        agent, other_agent = self.agent_above[one], self.agent_above[other]
        if agent is not other_agent:
            return agent is not None and (other_agent is None or self._holds(other_agent, agent))
        return one.parent is not None and (other.parent is None or self._holds(other.parent, one.parent))

    def _holds(self, upper: Span, lower: Span) -> bool:
        return 0 < self._number[lower] - self._number[upper] < self._size[upper]

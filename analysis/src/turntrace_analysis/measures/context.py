"""What a turn's figures leave out: time that its producer does not report, and the request around it."""

from typing import NamedTuple

from turntrace_analysis.spans import (
    CATEGORIES,
    CATEGORY_OF,
    CONSUMER_KINDS,
    FOREIGN,
    SCOPES,
    SERVER_KINDS,
    UNCOUNTED,
    UNTYPED,
    Span,
    ancestors_of,
)

_REQUEST_KINDS = SERVER_KINDS | CONSUMER_KINDS
_UNKNOWN_PRODUCER = ("user", "hook")


def unreported_in(spans: list[Span]) -> list[str]:
    """`spans` are a turn's, the root first. A category that has a span among them is reported, whatever is declared."""
    root = spans[0]
    guests = [span for span in spans if span.type in SCOPES and span.dialect is not root.dialect]
    suspected = _suspected(root).union(*map(_suspected, guests))
    if not _is_declared(root) and not _is_a_single_answer(spans):
        suspected.add("tool")
    if not suspected:
        return []
    suspected -= {CATEGORY_OF.get(span.type) for span in spans if span.duration or span.type != "llm_request"}
    holds_request = ancestors_of([span for span in spans if span.type == "llm_request"])
    if any(span.call and span.call.is_total and span not in holds_request for span in spans):
        suspected.add("model")  # an agent that has only a total, whatever the others have
    return [category for category in CATEGORIES if category in suspected]


def _is_a_single_answer(spans: list[Span]) -> bool:
    """Then no tool need have run."""
    return spans[0].type in SCOPES and sum(span.type == "llm_request" for span in spans) == 1


def _is_declared(agent: Span) -> bool:
    """A convention does not say which of its spans a producer writes."""
    dialect = agent.dialect
    return agent.unreported is not None or (dialect is not None and (dialect.exact or not dialect.is_convention))


def _suspected(agent: Span) -> set[str]:
    if agent.unreported is not None:
        return set(agent.unreported)
    declared = set(agent.dialect.unreported if agent.dialect else _UNKNOWN_PRODUCER)
    return declared if _is_declared(agent) else declared | {"model"}


class Within(NamedTuple):
    request: Span
    others: list[Span]
    """What else ran in it, longest first."""

    @property
    def name(self) -> str:
        return self.request.record.name


def within(root: Span) -> Within | None:
    """The request is the nearest server's span above the turn, else the top of its tree."""
    line = [root]
    while (parent := line[-1].parent) is not None:
        line.append(parent)
        if parent.record.kind in _REQUEST_KINDS:
            break
    request = line[-1]
    if root.duration >= request.duration / 2:
        return None
    in_line = set(line)
    others = [child for span in line[1:] for child in span.children if child not in in_line]
    others = [_only_content(span) for span in others if span.type not in UNCOUNTED]
    return Within(request, sorted(others, key=lambda span: -span.duration))


def _only_content(span: Span) -> Span:
    """A wrapper's name says less than that of the one thing that fills it."""
    while span.type == UNTYPED and len(span.children) == 1 and span.children[0].type not in FOREIGN:
        if span.children[0].duration < span.duration / 2:
            break
        span = span.children[0]
    return span

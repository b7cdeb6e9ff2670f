"""What a turn's figures leave out: time that its producer does not report, and the request around it."""

from typing import NamedTuple

from turntrace_analysis.spans import CATEGORIES, CATEGORY_OF, FOREIGN, SCOPES, UNCOUNTED, UNTYPED, Span

_SERVER_KINDS = frozenset({2, 5, "2", "5", "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER"})
_UNKNOWN_PRODUCER = ("user", "hook")


def unreported_in(spans: list[Span]) -> list[str]:
    """`spans` are a turn's, the root first. A category that has a span among them is reported, whatever is declared."""
    root = spans[0]
    if root.unreported is not None:
        suspected = set(root.unreported)
    elif root.dialect and (root.is_exact or not root.dialect.is_convention):
        suspected = set(root.dialect.unreported)
    else:
        # A convention does not say which of its spans a producer writes. After a single answer, no tool need have run.
        suspected = {"model", *(root.dialect.unreported if root.dialect else _UNKNOWN_PRODUCER)}
        if root.type not in SCOPES or sum(span.type == "llm_request" for span in spans) != 1:
            suspected.add("tool")
    if not suspected:
        return []
    suspected -= {CATEGORY_OF.get(span.type) for span in spans if span.duration or span.type != "llm_request"}
    return [category for category in CATEGORIES if category in suspected]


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
        if parent.record.kind in _SERVER_KINDS:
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

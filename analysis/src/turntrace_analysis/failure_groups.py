"""Failures across turns, grouped by their cause."""

import re
from typing import Any

import msgspec

from turntrace_analysis.measures.causes import cause_of
from turntrace_analysis.spans import SCOPES, UNCOUNTED, UNTYPED, Span
from turntrace_analysis.turn import Turn

_VARYING = re.compile(r"\b(?=[0-9a-fA-F-]*\d)[0-9a-fA-F-]{8,}\b|\d+")  # ids and numbers
_MAX_MESSAGE = 200
_LOST = "lost: its process died"


class _Group(msgspec.Struct):
    count: int
    turns: int
    latest: tuple[int, str, str]
    """The start, the trace id and the error of the most recent."""


class FailureGroups:
    def __init__(self) -> None:
        self.groups: dict[tuple[str, ...], _Group] = {}

    def add(self, turn: Turn) -> None:
        seen = set()
        for span, key, error in origins(turn):
            self._add(key, _Group(1, key not in seen, (span.start, turn.trace_id, error)))
            seen.add(key)

    def merge(self, other: FailureGroups) -> None:
        for key, group in other.groups.items():
            self._add(key, group)

    def _add(self, key: tuple[str, ...], more: _Group) -> None:
        group = self.groups.setdefault(key, _Group(0, 0, more.latest))
        group.count += more.count
        group.turns += more.turns
        group.latest = max(group.latest, more.latest)

    def to_list(self) -> list[dict[str, Any]]:
        """The commonest first."""
        return [
            {
                "type": key[0],
                "name": key[1] or None,
                "error": group.latest[2] or None,
                "count": group.count,
                "turns": group.turns,
                "example": group.latest[1],
            }
            for key, group in sorted(self.groups.items(), key=lambda item: (-item[1].count, item[0]))
        ]


def origins(turn: Turn) -> list[tuple[Span, tuple[str, ...], str]]:
    """Each failure's span, the key of its group, and its line. An error that passes upward counts where it began."""
    found = []
    beneath: dict[Span | None, set[str]] = {}  # the kinds of error that a span's children had
    for span in reversed(turn.spans):
        if span.outcome not in ("failed", "lost") or span.type in UNCOUNTED:
            continue
        if span.type == UNTYPED and span.parent and span.parent.type != UNTYPED and span.parent.error:
            continue  # such as the HTTP request of a model call that tells of the same failure
        failure = span.failure
        cause: tuple[str, ...]
        if failure is None:
            kind, cause, error = _LOST, (_LOST,), _LOST
        else:
            message = _VARYING.sub("#", failure.message[:_MAX_MESSAGE])
            # The place says more than the message, which often has a name in it.
            kind, error = failure.type or message, str(failure)
            facts = failure.http_status, failure.code, failure.reason, failure.exit_code
            cause = (failure.type, failure.place or message, *facts)
        inner = beneath.get(span)
        if not inner or (span.type != "tool" and kind and kind not in inner):
            found.append((span, (*cause_of(_typed(span)), *cause), error))
        beneath.setdefault(span.parent, set()).add(kind)
    return found


def _typed(span: Span) -> Span:
    """Another library's span fails on behalf of the model call, tool or hook that it is in."""
    above = span
    while above.type == UNTYPED and above.parent:
        above = above.parent
    return span if above.type == UNTYPED or above.type in SCOPES else above

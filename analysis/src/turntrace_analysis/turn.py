"""Turns, and the traces that hold them."""

from typing import Any

import msgspec
from turntrace_export.otlp import plain

from turntrace_analysis.measures.as_dict import turn_as_dict
from turntrace_analysis.spans import Span


class Turn(msgspec.Struct, eq=False):
    """An outermost interaction or agent, a linked subagent, or a root with a model call beneath it."""

    trace_id: str
    root: Span
    spans: list[Span]
    """The root and everything beneath it, each parent before its children."""
    stray: bool = False
    """Not a real turn, but a model call or tool outside any. Strays are shown only when there is nothing else."""
    invoker_ids: tuple[str, str] | None = None
    """For a linked subagent, the trace id and span id of what launched it."""
    invoker: Span | None = None
    """That span, once `connect` has found it. The way back is its `launched`."""
    invoking_turn: "Turn | None" = None

    @property
    def session_id(self) -> str | None:
        for span in self.spans:
            attributes = span.attributes
            if found := attributes.get("session.id") or attributes.get("gen_ai.conversation.id"):
                return str(found)
        resource = self.root.record.resource
        found = resource and plain(resource.attributes).get("session.id")
        return str(found) if found else None

    @property
    def is_whole(self) -> bool:
        """Whether it is a real turn that cannot be a part of another whose other spans were not read."""
        root = self.root
        return not self.stray and not root.resumes and (root.type == "interaction" or not root.parent_id)

    def to_dict(self) -> dict[str, Any]:
        """The turn as `turntrace show --json` prints it."""
        return turn_as_dict(self)

    def __repr__(self) -> str:
        return f"<turn {self.trace_id} {self.root!r}>"


class Trace(msgspec.Struct, eq=False):
    trace_id: str
    spans: list[Span]
    """All of them, in a turn or not, each parent before its children."""
    turns: list[Turn]
    """Strays included."""
    cycles: list[Span]
    """Spans that were their own ancestors, and have been cut loose from their parents."""

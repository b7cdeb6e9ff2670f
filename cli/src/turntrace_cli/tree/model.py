"""Spans, turns and traces. Times are Unix nanoseconds. Trees can be very deep: walk them without recursion."""

from typing import Any

import msgspec
from turntrace_export.otlp import Record, plain

CATEGORIES = ("model", "user", "hook", "tool", "other")
SCOPES = frozenset({"interaction", "subagent"})
UNTYPED = "span"  # another library's span
BRIDGE = "log"  # a log record written as a span
DUPLICATE = "duplicate"  # a framework's own span for work that one of ours describes
UNCOUNTED = frozenset({BRIDGE, DUPLICATE})
FOREIGN = UNCOUNTED | {UNTYPED}


class Call(msgspec.Struct, gc=False):
    """What one model call reported. `None` is unknown. Input includes the cache; output includes reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    provider: str | None = None

    @property
    def is_reported(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None or self.cost_usd is not None


class Span(msgspec.Struct, eq=False):
    """A span with its continuations merged in. Spans compare and hash by identity."""

    span_id: str
    parent_id: str
    """Empty for a true root. It is kept when the parent itself is missing."""
    type: str
    """`interaction`, `llm_request`, `tool`, `tool.blocked_on_user`, `tool.execution`, `hook`, `subagent`, a custom
    type, or one of `FOREIGN`."""
    name: str
    """What tells it from others of its type: the tool, model, hook or agent. It can be empty."""
    start: int
    end: int
    """Never before `start`. For a running span it is the time of reading, for a lost one when it was last seen."""
    outcome: str
    """`completed`, `failed`, `cancelled`, `aborted`, `denied`, `paused`, `running` or `lost`."""
    category: str
    """Where its own time goes: one of `CATEGORIES`, or a custom type's name."""
    record: Record
    """As it was read: the producer's own span name, status, events, links and resource."""
    children: "list[Span]"
    """In order of start."""
    call: Call | None = None
    """Set on exactly one span for each model call. `analysis.usage_by_span` adds them up."""
    parent: "Span | None" = None
    launched: "tuple[Turn, ...]" = ()
    """The linked subagents that this span invoked, once `connect` has run."""
    continuations: tuple[Record, ...] = ()
    resumes: str = ""
    """Set only on a continuation whose first part is not in the input."""
    swept: bool = False
    """Ended by the TTL, and never continued."""
    background: bool = False
    """Work that would be a linked subagent's, had that type been on."""

    @property
    def duration(self) -> int:
        return self.end - self.start

    @property
    def attributes(self) -> dict[str, Any]:
        """Worked out on each use. A continuation's replace the earlier ones; usage is summed only in `call`."""
        merged = plain(self.record.attributes)
        for part in self.continuations:
            merged = {key: value for key, value in merged.items() if not _tells_of_interruption(key, value)}
            merged.update(plain(part.attributes))
        return merged

    @property
    def error(self) -> str:
        status = (self.continuations[-1] if self.continuations else self.record).status
        if self.outcome != "failed":
            return ""
        attributes = self.attributes
        parts = attributes.get("error.type"), (status and status.message) or attributes.get("error")
        kind, said = (part if isinstance(part, str) and part != "_OTHER" else "" for part in parts)
        # Scrubbing can leave a message that says nothing by itself, as with a KeyError.
        return said if any(map(str.isalnum, said)) else ": ".join(filter(None, (kind, said)))

    def __repr__(self) -> str:
        return f"<{self.type} {self.name!r} {self.span_id}>"


def _tells_of_interruption(key: str, value: object) -> bool:
    return key.endswith((".outcome", ".span.ttl_expired", ".span.duration_ms")) or (key.rpartition(".")[2], value) in (
        ("decision", "aborted"),
        ("source", "system"),
        ("terminate_reason", "ttl_swept"),
    )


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


def walk(*roots: Span) -> list[Span]:
    """The roots and everything beneath them, level by level."""
    spans = list(roots)
    for span in spans:
        spans += span.children
    return spans

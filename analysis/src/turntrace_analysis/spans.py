"""Spans in trees. Times are Unix nanoseconds. Trees can be very deep: walk them without recursion."""

from typing import TYPE_CHECKING, Any

import msgspec
from turntrace_export.otlp import Record, plain

if TYPE_CHECKING:
    from turntrace_analysis.turn import Turn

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


def walk(*roots: Span) -> list[Span]:
    """The roots and everything beneath them, level by level."""
    spans = list(roots)
    for span in spans:
        spans += span.children
    return spans

"""Spans in trees. Times are Unix nanoseconds. Trees can be very deep: walk them without recursion."""

from collections.abc import Mapping
from typing import Any

import msgspec
from turntrace_export.otlp import Record, hex_id, plain

from turntrace_analysis.dialect_base import DialectBase
from turntrace_analysis.failures import WITHHELD, Failure

CATEGORIES = ("model", "user", "hook", "tool", "other")
CATEGORY_OF = {
    "llm_request": "model",
    "tool.blocked_on_user": "user",
    "tool.execution": "tool",
    "hook": "hook",
    "tool": "tool",
    "interaction": "other",
    "subagent": "other",
}
SCOPES = frozenset({"interaction", "subagent"})
UNTYPED = "span"  # another library's span
BRIDGE = "log"  # a log record written as a span
DUPLICATE = "duplicate"  # a second span for work that another describes
UNCOUNTED = frozenset({BRIDGE, DUPLICATE})
FOREIGN = UNCOUNTED | {UNTYPED}

# Two types that a dialect can give, and that no finished tree has. No real type has angle brackets.
AGENT = "<agent>"
"""An `interaction` if it is the outermost, else a `subagent`."""
WORKFLOW = "<workflow>"
"""An agent if it holds model calls or tools and is not merely a step of one, or a wrapper around one."""
AGENTS = SCOPES | {AGENT}
CALLS = frozenset({"llm_request", "tool"})
OWNERS = AGENTS | {"tool"}  # what a call or a subagent can be made for
BUILT_IN = FOREIGN | {*CATEGORY_OF, AGENT, WORKFLOW}  # every other type is a custom one

# The ways in which a record's status code and its `kind` are written.
SUCCEEDED = frozenset({1, "1", "STATUS_CODE_OK"})
SERVER_KINDS = frozenset({2, "2", "SPAN_KIND_SERVER"})
CLIENT_KINDS = frozenset({3, "3", "SPAN_KIND_CLIENT"})
CONSUMER_KINDS = frozenset({5, "5", "SPAN_KIND_CONSUMER"})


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
    billing: Mapping[str, Any] | None = None
    """The other fields of an `llm_request` that bear on its price, such as `response_model` and `service_tier`."""
    failed_attempts: tuple[str, ...] = ()
    """The HTTP status or the error's type of each attempt that failed inside this span."""
    last_attempt_at: int | None = None
    first_token_at: int | None = None
    is_total: bool = False
    """Not one call, but an agent's total, which counts because nothing beneath it reported any usage.
    Without counts, it stands for calls that have no span."""
    is_in_total: bool = False
    """The call reported nothing itself, but a total above it covers it."""
    was_refused: bool = False
    """The server answered with an HTTP error, so there is no usage to miss."""

    @property
    def is_reported(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None or self.cost_usd is not None

    @property
    def is_embedding(self) -> bool:
        return (self.billing or {}).get("operation") == "embeddings" or "embed" in (self.model or "")


class Span(msgspec.Struct, eq=False):
    """A span with its continuations merged in. Spans compare and hash by identity."""

    span_id: str
    parent_id: str
    """Empty for a true root. It is kept when the parent itself is missing."""
    type: str
    """One of `CATEGORY_OF`, a custom type, or one of `FOREIGN`."""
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
    """As it was read: the producer's own span name, status, events, links, scope and resource."""
    children: list[Span]
    """In order of start."""
    dialect: DialectBase | None
    """Its producer's, else the convention that gave it its type."""
    positions: Mapping[str, int]
    """Where each fact stands among the record's attributes."""
    call: Call | None = None
    """Set on exactly one span for each model call."""
    parent: Span | None = None
    launched: tuple[Any, ...] = ()
    """The turns of the linked subagents that this span invoked, once `connect` has run."""
    invoker_ids: tuple[str, str] | None = None
    """For the root of a linked turn, the trace id and span id of what launched it."""
    session_id: str | None = None
    """Set by a dialect, where no attribute has it."""
    unreported: tuple[str, ...] | None = None
    """On an agent's span: the categories that have no spans here, if they are not those that its dialect declares."""
    retried_at: int | None = None
    """On a failed request, when the next attempt began."""
    continuations: tuple[Record, ...] = ()
    resumes: str = ""
    """Set only on a continuation whose first part is not in the input."""
    swept: bool = False
    """Ended by the TTL, and never continued."""
    background: bool = False
    """Work that would be a linked subagent's, had that type been on."""
    inferred: bool = False
    """Worked out from the model's requests and answers, and not measured."""
    incidental: bool = False
    """Such as a poll or an open connection. It has the time only while none of its siblings runs."""
    adopted: bool = False
    """Its parent is missing, so it was placed under the agent that was running."""
    partly_reported: tuple[str, ...] = ()
    """On an agent's span: the categories of which some work has spans, while more may hide in its own time."""

    @property
    def trace_id(self) -> str:
        return hex_id(self.record.trace_id, 32)

    @property
    def duration(self) -> int:
        return self.end - self.start

    @property
    def is_exact(self) -> bool:
        return self.dialect is not None and self.dialect.exact

    def holds(self, other: Span | None) -> bool:
        """Whether the other is this span, or beneath it."""
        while self.children and other is not None and other is not self:
            other = other.parent
        return other is self

    def fact(self, name: str) -> Any:
        """One of the dialects' `FACTS`, from whichever key holds it. It is None if it is absent or withheld."""
        at = self.positions.get(name)
        value = None if at is None else self.record.attributes[at].value  # type: ignore[index]
        found = value and value.plain()
        return None if found == WITHHELD else found

    @property
    def attributes(self) -> dict[str, Any]:
        """Worked out on each use. A continuation's replace the earlier ones; usage is summed only in `call`."""
        merged = plain(self.record.attributes)
        for part in self.continuations:
            merged = {key: value for key, value in merged.items() if not _tells_of_interruption(key, value)}
            merged.update(plain(part.attributes))
        return merged

    @property
    def failure(self) -> Failure | None:
        if self.outcome != "failed":
            return None
        last = self.continuations[-1] if self.continuations else self.record
        exception = next((event for event in reversed(last.events or ()) if event.name == "exception"), None)
        attributes = plain(exception.attributes if exception else None) | self.attributes
        return Failure.read(attributes, last.status.message if last.status else None)

    @property
    def error(self) -> str:
        """Its failure in one line. It is empty if there was none, or if nothing is known of it."""
        return str(self.failure or "")

    @property
    def has_failed(self) -> bool:
        """Whether it counts as an error: it failed, or it is a tool with an execution that did."""
        if self.outcome == "failed":
            return True
        if self.type == "tool":
            for child in self.children:
                if child.outcome == "failed" and child.type == "tool.execution":
                    return True
        return False

    @property
    def says_background(self) -> bool:
        """Whether it is an agent whose producer says that nobody waited for it."""
        return self.fact("invocation_kind") in ("background", "fork")

    @property
    def is_mcp(self) -> bool:
        return any(attribute.key == "mcp.method.name" for attribute in self.record.attributes or ())

    @property
    def is_tool_listing(self) -> bool:
        """Whether it is an MCP client's request for a server's tools."""
        words = self.record.name.split()
        return (
            "tools/list" in words or "tools/list.mcp" in words or self.attributes.get("mcp.method.name") == "tools/list"
        )

    def __repr__(self) -> str:
        return f"<{self.type} {self.name!r} {self.span_id}>"


def _tells_of_interruption(key: str, value: object) -> bool:
    return key.endswith((".outcome", ".span.ttl_expired", ".span.duration_ms")) or (key.rpartition(".")[2], value) in (
        ("decision", "aborted"),
        ("source", "system"),
        ("terminate_reason", "ttl_swept"),
    )


def category_of(span_type: str) -> str:
    return CATEGORY_OF.get(span_type, "other" if span_type in BUILT_IN else span_type)


def walk(*roots: Span) -> list[Span]:
    """The roots and everything beneath them, level by level."""
    spans = list(roots)
    for span in spans:
        spans += span.children
    return spans


def nearest_above(spans: list[Span], types: frozenset[str]) -> dict[Span, Span | None]:
    """For each of some spans, which have parents first, its nearest ancestor of one of these types."""
    found: dict[Span, Span | None] = {}
    for span in spans:
        parent = span.parent
        found[span] = parent if parent is None or parent.type in types else found.get(parent)
    return found


def ancestors_of(spans: list[Span]) -> set[Span]:
    """Every span that has one of these beneath it."""
    found: set[Span] = set()
    for span in spans:
        step = span.parent
        while step is not None and step not in found:
            found.add(step)
            step = step.parent
    return found

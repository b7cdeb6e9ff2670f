"""Tool calls: the call as a whole, the wait for a person's approval, and the execution."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from turntrace import Field, Span, SpanType, hookimpl, only_for

from ._fingerprint import fingerprint

__all__ = ["Tool", "Wait", "blocked_on_user", "execution", "tool"]

Decision = Literal["proceed_once", "proceed_always", "auto_approved", "cancel", "aborted", "error"]
_APPROVALS = ("proceed_once", "proceed_always", "auto_approved")
# Keys in a tool's state.
_REFUSED = sentinel("_REFUSED")
_RAN = sentinel("_RAN")

_SECONDS = [0.01 * 2**step for step in range(14)]


class ToolContent(TypedDict, total=False):
    arguments: Annotated[Any, Field("gen_ai.tool.call.arguments", content=True, describe=fingerprint, once=True)]
    result: Annotated[Any, Field("gen_ai.tool.call.result", content=True, once=True)]


class ToolFields(ToolContent, total=False):
    name: Annotated[str | None, Field("gen_ai.tool.name", once=True)]
    call_id: Annotated[str | None, Field("gen_ai.tool.call.id", once=True)]


class WaitFields(TypedDict, total=False):
    decision: Annotated[Decision | None, Field("decision")]
    source: Annotated[str | None, Field("source")]


class ExecutionFields(TypedDict):
    pass


def _name_the_tool(span: Span) -> None:
    if call := span.nearest("tool"):
        span.set_attribute("tool.name", call.fields.get("name"))
        if span.type.name == EXECUTION.name:
            call.state[_RAN] = True


def _decide(wait: Span) -> None:
    if wait.swept or (wait.outcome in ("aborted", "cancelled") and "decision" not in wait.fields):
        wait.set(decision="aborted", source="system")
    elif wait.outcome in ("failed", "denied") and "decision" not in wait.fields:
        wait.set(decision="error" if wait.outcome == "failed" else "cancel")
    decision = wait.fields.get("decision")
    if (decision == "cancel" or decision in _APPROVALS) and (call := wait.nearest("tool")):
        call.state[_REFUSED] = decision == "cancel"


def _conclude_tool(call: Span) -> None:
    if call.state.get(_REFUSED) and call.outcome == "completed" and _RAN not in call.state:
        call.outcome = "denied"
    providers = call.config.providers
    if providers.meter and call.tally:
        labels = call.summary("gen_ai.operation.name", "gen_ai.tool.name", "error.type")
        seconds = (call.end_time - call.start_time) / 1e9
        providers.histogram("gen_ai.execute_tool.duration", "s", _SECONDS).record(seconds, labels)


TOOL = SpanType(
    "tool", operation="execute_tool", fields=ToolFields, identity=("name", "call_id"), conclude=_conclude_tool
)
WAIT = SpanType(
    "tool.blocked_on_user",
    parents=("tool",),
    phase=2,
    leaf=True,
    fields=WaitFields,
    prepare=_name_the_tool,
    conclude=_decide,
)
EXECUTION = SpanType("tool.execution", parents=("tool",), phase=2, fields=ExecutionFields, prepare=_name_the_tool)

if TYPE_CHECKING:

    class Tool(Span):
        def set(self, **fields: Unpack[ToolFields]) -> None: ...  # type: ignore[override]

    class Wait(Span):
        def set(self, **fields: Unpack[WaitFields]) -> None: ...  # type: ignore[override]
else:
    Tool = Wait = Span


def tool(name: str, call_id: str | None = None, *, parent: Span | None = None, **fields: Unpack[ToolContent]) -> Tool:
    """One tool call. Open it before approval, so that it covers the wait, the hooks and the execution."""
    return Tool(TOOL, {"name": name, "call_id": call_id, **fields}, parent)


def blocked_on_user(*, parent: Span | None = None, **fields: Unpack[WaitFields]) -> Wait:
    """The wait for a person: to approve a tool call, or to answer the agent's question."""
    return Wait(WAIT, {**fields}, parent)


def execution(*, parent: Span | None = None, **fields: Unpack[ExecutionFields]) -> Span:
    """The tool's own work."""
    return Span(EXECUTION, {**fields}, parent)


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [TOOL, WAIT, EXECUTION]


@hookimpl
@only_for(lambda span_type: span_type.name == "hook")
def turntrace_span_end(span: Span) -> None:
    """A hook that blocks a call refuses it, as a person can."""
    if span.fields.get("blocking") is True and (call := span.nearest("tool")):
        call.state[_REFUSED] = True

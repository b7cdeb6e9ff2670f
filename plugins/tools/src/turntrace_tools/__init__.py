"""Tool calls: the call as a whole, the wait for a person's approval, and the execution."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from turntrace import Field, Span, SpanType, hookimpl

__all__ = ["Tool", "Wait", "blocked_on_user", "execution", "tool"]

Decision = Literal["proceed_once", "proceed_always", "auto_approved", "cancel", "aborted", "error"]
_REFUSED, _RAN = "refused", "ran"  # in a tool's state; any plugin may set the first


class ToolContent(TypedDict, total=False):
    arguments: Annotated[Any, Field("gen_ai.tool.call.arguments", content=True)]
    result: Annotated[Any, Field("gen_ai.tool.call.result", content=True)]


class ToolFields(ToolContent, total=False):
    name: Annotated[str | None, Field("gen_ai.tool.name")]
    call_id: Annotated[str | None, Field("gen_ai.tool.call.id")]


class WaitFields(TypedDict, total=False):
    decision: Annotated[Decision | None, Field("decision")]
    source: Annotated[str | None, Field("source")]


class ExecutionFields(TypedDict):
    pass


def _name_the_tool(span: Span) -> None:
    if call := span.nearest("tool"):
        span.set_attribute("tool.name", call.fields.get("name"))
        if span.type is EXECUTION:
            call.state[_RAN] = True


def _decide(wait: Span) -> None:
    if wait.swept or (wait.outcome in ("aborted", "cancelled") and "decision" not in wait.fields):
        wait.set(decision="aborted", source="system")
    elif wait.outcome in ("failed", "denied") and "decision" not in wait.fields:
        wait.set(decision="error" if wait.outcome == "failed" else "cancel")
    if call := wait.nearest("tool"):
        call.state[_REFUSED] = wait.fields.get("decision") == "cancel"


def _deny_if_refused(call: Span) -> None:
    if call.state.get(_REFUSED) and call.outcome == "completed" and _RAN not in call.state:
        call.outcome = "denied"


TOOL = SpanType(
    "tool", operation="execute_tool", fields=ToolFields, identity=("name", "call_id"), conclude=_deny_if_refused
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
    """The wait for a person to approve a tool call."""
    return Wait(WAIT, {**fields}, parent)


def execution(*, parent: Span | None = None, **fields: Unpack[ExecutionFields]) -> Span:
    """The tool's own work."""
    return Span(EXECUTION, {**fields}, parent)


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [TOOL, WAIT, EXECUTION]

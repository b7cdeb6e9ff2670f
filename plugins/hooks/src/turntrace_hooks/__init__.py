"""Hooks: code that the runtime calls around a tool, a subagent or a turn."""

from typing import TYPE_CHECKING, Annotated, TypedDict, Unpack

from turntrace import Field, Span, SpanType, hookimpl

__all__ = ["Hook", "hook"]


class HookResult(TypedDict, total=False):
    blocking: Annotated[bool | None, Field("blocking")]


class HookFields(HookResult, total=False):
    event: Annotated[str | None, Field("hook_event")]
    name: Annotated[str | None, Field("hook_name")]


def _name_the_tool(span: Span) -> None:
    if call := span.nearest("tool"):
        span.set_attribute("tool.name", call.fields.get("name"))


HOOK = SpanType(
    "hook",
    parents=("tool", "subagent", "interaction"),
    phase=2,
    fields=HookFields,
    identity=("event", "name"),
    event="hook_call",
    prepare=_name_the_tool,
)

if TYPE_CHECKING:

    class Hook(Span):
        def set(self, **fields: Unpack[HookFields]) -> None: ...  # type: ignore[override]
else:
    Hook = Span


def hook(event: str, name: str | None = None, *, parent: Span | None = None, **fields: Unpack[HookResult]) -> Hook:
    """One run of one hook. Set `blocking=True` if it stopped the call."""
    return Hook(HOOK, {"event": event, "name": name, **fields}, parent)


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [HOOK]

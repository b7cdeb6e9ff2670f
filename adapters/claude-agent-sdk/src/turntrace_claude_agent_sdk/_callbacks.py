"""What Claude Code asks of the app while it waits: permission, a hook, or a tool that runs in this process."""

from collections.abc import Callable
from typing import Any, NamedTuple

from turntrace import Span
from turntrace_adapterkit.patching import function_name
from turntrace_hooks import hook

from ._agents import Call

type Answer = dict[str, Any]


class Pending(NamedTuple):
    span: Span
    on_answer: Callable[[Answer], None]


def permission(call: Call) -> Pending:
    def on_answer(answer: Answer) -> None:
        if answer.get("behavior") != "allow":
            call.decide("cancel", "user")
        else:
            call.decide("proceed_always" if answer.get("updatedPermissions") else "proceed_once", "user")
        call.free_at = span.now()

    span = call.ask()
    return Pending(span, on_answer)


def running_hook(event: str, name: str | None, agent: Span, call: Call | None, since: int | None = None) -> Pending:
    def on_answer(answer: Answer) -> None:
        is_blocking = _is_blocking(answer)
        if call and call.execution is None:
            call.refused |= is_blocking
            call.free_at = span.now()
        span.end(blocking=is_blocking or None)

    if call and event in ("PostToolUse", "PostToolUseFailure"):
        call.end_execution(failed=event == "PostToolUseFailure", at=since)
    span = hook(event, name, parent=call.open(since) if call else agent).start(since)
    return Pending(span, on_answer)


def _is_blocking(answer: Answer) -> bool:
    specific = answer.get("hookSpecificOutput") or {}
    denies = "deny" in (specific.get("permissionDecision"), (specific.get("decision") or {}).get("behavior"))
    return denies or answer.get("decision") == "block" or answer.get("continue") is False


def tool_in_this_process(call: Call) -> Pending:
    def on_answer(answer: Answer) -> None:
        if result := (answer.get("mcp_response") or {}).get("result"):  # else the call's own result will say why not
            call.end_execution(failed=bool(result.get("isError")))

    call.refused = False
    return Pending(call.executing().start(), on_answer)


def hook_names(options: Any, registered: dict[str, Any] | None) -> dict[str, str]:
    """The name of the function behind each callback id. The SDK registers them in the order of the app's options."""
    names = {}
    for event, matchers in (registered or {}).items():
        ids = [*matcher["hookCallbackIds"] for matcher in matchers]
        given = (getattr(options, "hooks", None) or {}).get(event) or ()
        functions = [*matcher.hooks for matcher in given]
        for callback_id, function in zip(ids, functions, strict=False):
            names[callback_id] = function_name(function)
    return names

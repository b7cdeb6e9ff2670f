"""The spans of one run and of its tool calls, and how they are held open across a pause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import turntrace
from turntrace import Span
from turntrace_tools import blocked_on_user, tool

if TYPE_CHECKING:
    from agents import ToolApprovalItem

_RUN = "openai-agents.run"


class Call:
    """One tool call. Its span opens only once it runs or the person is asked, which may be long after it was queued."""

    span: Span | None = None
    wait: Span | None = None
    execution: Span | None = None
    subagent: Run | None = None  # an agent-as-tool that has paused
    asking = False  # it is one of its run's interruptions

    def __init__(self, run: Run, name: str, call_id: str | None, arguments: Any = None) -> None:
        self.run, self.name, self.call_id, self.arguments = run, name, call_id, arguments

    def open(self) -> Span:
        if self.span is None or self.span.outcome:
            self.span = tool(self.name, self.call_id, parent=self.run.span, arguments=self.arguments).start()
        return self.span

    def proceed(self) -> Span:
        """Its span, now that it runs. A wait that is still open was answered without `RunState.approve`."""
        if self.wait:
            self.decide("proceed_once")
        return self.open()

    def decide(self, decision: str) -> None:
        wait, self.wait, self.asking = self.wait, None, False
        if wait and self.span:
            wait.end(decision=decision)
            if decision == "cancel":
                self.span.end("denied")

    def hold(self) -> None:
        self.run.held[self.call_id] = self

    def release(self, outcome: Any) -> None:
        """End what was held open for a call that will not run here."""
        if outcome == "completed":
            self.decide("cancel")
        if self.subagent:
            self.subagent.end("cancelled")
        for span in (self.wait, self.execution, self.span):
            if span:
                span.end("cancelled" if self.subagent else outcome)


class Run:
    failed_requests = 0  # in a row
    guardrail_verdict: BaseException | str | None = None  # a streamed run raises these only to its reader

    def __init__(self, span: Span, caller: Call | None = None) -> None:
        self.span = span.start()
        self.caller = caller
        """The agent-as-tool call that it runs for. Its pauses go up through that call."""
        self.held: dict[str | None, Call] = {}
        span.state[_RUN] = self

    @staticmethod
    def here() -> Run | None:
        """The run whose own code this is. There is none inside a tool, a hook or a request."""
        span = turntrace.current()
        return span.state.get(_RUN) if span else None

    def call(self, name: str, call_id: str | None, arguments: Any = None) -> Call:
        return self.held.pop(call_id, None) or Call(self, name, call_id, arguments)

    def release(self, outcome: Any = "completed") -> None:
        while self.held:
            self.held.popitem()[1].release(outcome)

    def end(self, outcome: Any = "completed", error: BaseException | str | None = None) -> None:
        self.release("completed" if outcome == "completed" and error is None else "cancelled")
        self.span.state.pop(_RUN, None)
        if isinstance(error, BaseException):
            self.span.end_with(error)
        else:
            self.span.end(outcome, error)

    def pause(self, interruptions: Iterable[ToolApprovalItem]) -> str | None:
        """Return the token, unless the pause goes on up to the caller's run."""
        known = Counter((call.name, call.call_id) for call in self._all_held() if call.asking and call.run is not self)
        for item in interruptions:
            name = item.name or "tool"
            if known[name, item.call_id]:
                known[name, item.call_id] -= 1
            else:
                call = self.call(name, item.call_id, item.arguments)
                call.asking = True
                call.hold()
        if self.caller:
            self.caller.subagent = self
            return None
        for call in self._all_held():
            if call.asking and not call.wait:
                call.wait = blocked_on_user(parent=call.open()).start()
        self.span.state.pop(_RUN, None)
        return self.span.suspend()

    @classmethod
    def resume(cls, token: str, decisions: Mapping[str, str]) -> Run:
        root = cls(turntrace.resume(token))
        runs: dict[Span | None, Run] = {None: root, root.span: root}
        calls: dict[Span | None, Call] = {}
        for span in root.span.open_spans:
            kind, call = span.type.name, calls.get(span.nearest("tool"))
            if kind == "tool" and (run := runs.get(span.nearest("subagent"))):
                call = calls[span] = Call(run, span.fields.get("name", ""), span.fields.get("call_id"))
                call.span = span
                call.hold()
            elif kind == "tool.blocked_on_user" and call:
                call.wait, call.asking = span, True
            elif kind == "tool.execution" and call:
                call.execution = span
            elif kind == "subagent" and call:
                call.subagent = runs[span] = cls(span, call)
            else:
                span.end("paused")  # not the framework's, so nothing here will take it up again
        for call in calls.values():
            if decision := decisions.get(decision_key(call.name, call.call_id)):
                call.decide(decision)
        return root

    def _all_held(self) -> Iterator[Call]:
        for call in self.held.values():
            yield call
            if call.subagent:
                yield from call.subagent._all_held()


def decision_key(name: str | None, call_id: str | None) -> str:
    return f"{name or 'tool'} {call_id}"

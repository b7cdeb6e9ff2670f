"""An agent's run and its tool calls, and how they stay open across a pause.

A run *holds* the calls that it will come back to: those that wait for a person, and those whose subagent does. A pause
writes all that is held into one token, and `Run.resume` builds the same objects from it, in any process.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import turntrace
from turntrace import Span
from turntrace_tools import blocked_on_user, execution, tool

from ._placement import agent_span, in_live_turn, launching_tool

type Error = BaseException | str | None
"""An exception, or the adapter's own fixed words. Never a tool's output, which is content."""


class ToolCall:
    """One tool call. Its span opens only once it runs or the person is asked, which may be long after it was queued."""

    span: Span | None = None
    wait: Span | None = None
    execution: Span | None = None
    """The latest one. A call that is retried has several."""
    question: Any = None
    """While it needs approval: whatever the adapter needs to match the answer to it."""
    refused = False
    """A person or a hook has stopped it, so it will end as `denied`."""
    failure: Error = None
    """Why it has failed, where the framework turns that into an answer for the model."""

    def __init__(self, run: Run | None, name: str, call_id: str | None, arguments: Any = None) -> None:
        self.run, self.name, self.id, self.arguments = run, name, call_id, arguments
        self.key = call_id or name
        self.paused_hooks: dict[str, Span] = {}
        """By name, the hooks around it that a pause has passed through."""
        self.paused_runs: list[Run] = []
        """Its subagents that have paused, and whose pause goes up through this call."""

    def open(self, at: int | None = None) -> Span:
        """Its span, started under its run if need be. `at` dates that start back."""
        return self.open_under(self.run.span if self.run else None, at)

    def open_under(self, parent: Span | None, at: int | None = None) -> Span:
        """Like `open`, with another parent. With None, the context decides."""
        if self.span is None or self.span.outcome:
            self.span = tool(self.name, self.id, parent=parent, arguments=self.arguments).start(at)
        return self.span

    def hold(self) -> None:
        """Keep it with its run, where `Run.call` finds it again."""
        if self.run:
            self.run.held[self.key] = self

    def ask(self, question: Any = True) -> Span:
        """Start the wait for a person, and hold the call. A wait that is still open goes on."""
        self.question = question
        if self.wait is None or self.wait.outcome:
            self.wait = blocked_on_user(parent=self.open()).start()
        self.hold()
        return self.wait

    def decide(self, decision: str, source: str | None = None) -> None:
        """End the wait with the person's decision."""
        wait, self.wait, self.question = self.wait, None, None
        self.refused = decision == "cancel"
        if wait:
            wait.end(decision=decision, source=source)
        if self.run:
            self.run.answered()

    def executing(self) -> Span:
        """The span for the tool's own work: the one that a pause left open, or else a new one."""
        if self.execution is None or self.execution.outcome:
            self.execution = execution(parent=self.open())
        return self.execution

    def end(self, result: Any = None, error: Error = None) -> None:
        span = self.span or self.open()
        self._release()
        if result is not None:
            span.set(result=result)
        if isinstance(error, BaseException):
            span.end_with(error)
        elif self.refused:
            span.end("denied")
        else:
            span.end(error=error)

    def cancel(self) -> None:
        """End all that is open of a call that will not go on."""
        self._release()
        if self.span:
            self.span.end("cancelled")

    def _release(self) -> None:
        if self.run and self.run.held.get(self.key) is self:
            del self.run.held[self.key]
        while self.paused_runs:
            self.paused_runs.pop().end("cancelled")
        for span in (self.wait, self.execution, *reversed(self.paused_hooks.values())):
            if span and not span.outcome:
                span.end("cancelled")
        self.wait = None


class Run:
    """One run of one agent. Each adapter has a subclass, and `here` and `around` find only runs of that class."""

    def __init__(self, span: Span) -> None:
        self.held: dict[str, ToolCall] = {}
        self.paused_runs: list[Run] = []
        """Its subagents outside any tool call that have paused, and whose pause goes up through this run."""
        self._launcher: Span | None = None
        self._earlier_turn: list[Span] = []
        self._enter(span)

    def _enter(self, span: Span) -> None:
        self.span = span.start()
        span.state[type(self)], span.state[Run] = self, self

    def _exit(self) -> None:
        self.span.state.pop(type(self), None)
        self.span.state.pop(Run, None)

    @classmethod
    def begin(cls, name: str | None, session_id: str | None = None) -> Self:
        """Start a turn, or a subagent if this is inside one. Its span is not made current."""
        run = cls(agent_span(name, session_id))
        run._launcher = launching_tool()
        return run

    @classmethod
    def here(cls) -> Self | None:
        """The run whose own code this is. There is none inside a tool, a hook or a request."""
        span = turntrace.current()
        return span.state.get(cls) if span else None

    @classmethod
    def around(cls, span: Span | None) -> Self | None:
        """The innermost run that a span is in."""
        while span is not None and cls not in span.state:
            span = span.nearest("subagent") or span.nearest("interaction")
        return span.state[cls] if span else None

    def label(self, workflow: str | None, metadata: Mapping[str, Any] | None) -> None:
        """Label the turn with the framework's name for the workflow, and with the metadata that is not content.

        The app's own labels win. A run inside another run leaves the turn's labels alone.
        """
        if (not workflow and not metadata) or self._is_inside_a_run() or not (self.span.on or self.span.parent):
            return
        config = self.span.config
        plain = {str(key): value for key, value in (metadata or {}).items() if isinstance(value, str | int | float)}
        screened = config.gate.attributes(plain)
        labels = {key: value for key, value in plain.items() if screened.get(key) == value}
        if workflow:
            labels["workflow"] = workflow
        taken = {**config.label_attributes(), **(self.span.scope or self.span).attributes}
        new = {key: value for key, value in labels.items() if f"turntrace.label.{key}" not in taken}
        with self.span.activate(), turntrace.label(**new):
            pass

    def _is_inside_a_run(self) -> bool:
        scope = self.span.scope
        return scope is not None and (scope.type.name == "subagent" or Run in scope.state)

    def call(self, name: str, call_id: str | None, arguments: Any = None) -> ToolCall:
        """The held call with this id, which is then held no longer, or else a new one."""
        return self.held.pop(call_id or name, None) or ToolCall(self, name, call_id, arguments)

    def all_held(self) -> Iterator[ToolCall]:
        """The held calls of this run and of the paused runs beneath it, outermost first."""
        for call in list(self.held.values()):
            yield call
            for inner in call.paused_runs:
                yield from inner.all_held()
        for inner in self.paused_runs:
            yield from inner.all_held()

    def end(self, outcome: Any = None, error: Error = None, at: int | None = None) -> None:
        """End the run, and cancel what it still holds. An exception decides the outcome, as it does for a block."""
        self._release()
        was_left_running = self._launcher is not None and self._launcher.outcome == "completed"
        if was_left_running and self.span.type.name == "subagent" and not isinstance(error, GeneratorExit):
            self.span.set(kind="background")
        if isinstance(error, BaseException):
            self.span.end_with(error)
        else:
            self.span.end(outcome, error, at=at)

    def pause(self) -> str:
        """End the run and all that it holds as `paused`. Return the token to keep in the framework's saved state."""
        self._leave_earlier_turn()
        token = self.span.suspend()
        self.held.clear()
        self.paused_runs.clear()
        self._release()
        return token

    def _release(self) -> None:
        self._leave_earlier_turn()
        while self.held:
            self.held.popitem()[1].cancel()
        while self.paused_runs:
            self.paused_runs.pop().end("cancelled")
        self._exit()

    @classmethod
    def resume(cls, token: str) -> Self:
        """The run that `pause` ended, holding what it held. Its waits are open again."""
        root = cls(turntrace.resume(token))
        runs: dict[Span | None, Run] = {None: root, root.span: root}
        calls: dict[Span | None, ToolCall] = {}
        for span in root.span.open_spans:
            kind, run, call = span.type.name, runs.get(span.nearest("subagent")), calls.get(span.nearest("tool"))
            if kind == "tool" and run and (span.fields.get("call_id") or span.fields.get("name")) not in run.held:
                call = calls[span] = ToolCall(run, span.fields.get("name", ""), span.fields.get("call_id"))
                call.span = span
                call.hold()
            elif kind == "tool.blocked_on_user" and call:
                call.wait, call.question = span, True
            elif kind == "tool.execution" and call:
                call.execution = span
            elif kind == "hook" and call:
                call.paused_hooks[span.fields.get("name", "")] = span
            elif kind == "subagent" and (holder := call or run):
                runs[span] = cls(span)
                holder.paused_runs.append(runs[span])
            else:
                span.end("paused")  # the app's own, whose block is long gone
        is_adrift = root.span.fields.get("kind") == "foreground" and root.span.parent is None
        if is_adrift and in_live_turn():
            root.move_here([root.span, *root.span.open_spans])
            root.answered()
        return root

    def move_here(self, earlier: list[Span]) -> None:
        """The run paused in one of the app's own turns, and goes on in another. Each keeps what happened during it.

        So the open waits end in the earlier turn, and everything else gets a new span here.
        """
        self._earlier_turn = earlier
        self._exit()
        self._enter(agent_span(self.span.fields.get("name")))
        with self.span.activate():
            for inner in self.paused_runs:
                inner.move_here(earlier)
        for call in self.held.values():
            call.span = call.execution = None
            call.paused_hooks.clear()
            for inner in call.paused_runs:
                with call.open().activate():
                    inner.move_here(earlier)

    def answered(self) -> None:
        """A wait has ended. After the last one, nothing more belongs to the earlier turn."""
        if not any(span.type.name == "tool.blocked_on_user" and not span.outcome for span in self._earlier_turn):
            self._leave_earlier_turn()

    def _leave_earlier_turn(self) -> None:
        """Questions that are still open are asked again in this turn."""
        if not self._earlier_turn:
            return
        unanswered = [call for call in self.all_held() if call.wait in self._earlier_turn]
        while self._earlier_turn:
            self._earlier_turn.pop().end("paused")
        for call in unanswered:
            call.ask(call.question)

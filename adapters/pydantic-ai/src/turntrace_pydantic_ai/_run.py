"""What is open in one run of an agent, and how that outlives a pause."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import turntrace
from pydantic_ai import DeferredToolRequests, DeferredToolResults, ModelRetry, ToolDenied, ToolFailed
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from turntrace import Span
from turntrace_tools import blocked_on_user, execution, tool

from ._built_in import parent_here
from ._plugin import adapter

_TOKEN = "turntrace"  # its key in the metadata of the response whose calls are pending

current_run: ContextVar[Run | None] = ContextVar("turntrace_pydantic_ai_run", default=None)


class Call:
    """One tool call. It stays open while it is deferred, and may be executed more than once."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.pending: Span | None = None  # the wait for a person, or the execution outside the run
        self.executed = self.blocked = False
        self.failure: Exception | None = None


class Run:
    def __init__(self, span: Span) -> None:
        self.span = span
        self.calls: dict[str, Call] = {}
        self.readers: list[Any] = []
        """The objects whose `all_messages()` the app may save."""

    @staticmethod
    @adapter.guarded
    def resume(history: Sequence[ModelMessage], results: DeferredToolResults) -> Run | None:
        response = last_response(history)
        if not (token := response and (response.metadata or {}).get(_TOKEN)):
            return None
        run = Run(turntrace.resume(token))
        calls: dict[Span | None, Call] = {}
        for span in run.span.open_spans:
            if span.type.name == "tool" and (call_id := span.fields.get("call_id")):
                calls[span] = run.calls[call_id] = Call(span)
            elif span.type.name in ("tool.blocked_on_user", "tool.execution") and span.nearest("tool") in calls:
                calls[span.nearest("tool")].pending = span
            else:
                span.end()  # the app's own, whose block is long gone
        run.answer(results, source="resume")
        return run

    @adapter.guarded
    def call(self, part: ToolCallPart) -> Call:
        if (call := self.calls.get(part.tool_call_id)) is None:
            span = tool(part.tool_name, part.tool_call_id, parent=parent_here(), arguments=part.args)
            call = self.calls[part.tool_call_id] = Call(span.start())
        return call

    @adapter.guarded
    def end_call(self, call_id: str, result: Any = None, error: BaseException | None = None) -> None:
        if (call := self.calls.pop(call_id, None)) is None:
            return
        call.span.set(result=result)
        if isinstance(error, ToolRetryError | ToolFailedError):  # the form in which the model is told
            error = error.__cause__ or error
        if call.blocked and not call.executed:
            call.span.end("denied")
        else:
            call.span.end_with(call.failure or error)

    @adapter.guarded
    def defer(self, requests: DeferredToolRequests) -> None:
        for part in (*requests.approvals, *requests.calls):
            if (call := self.call(part)) and call.pending is None:
                is_external = requests.kind(part.tool_call_id) == "external"
                call.pending = (execution if is_external else blocked_on_user)(parent=call.span).start()

    @adapter.guarded
    def answer(self, results: DeferredToolResults, source: str) -> None:
        for call_id, approval in results.approvals.items():
            refused = approval is False or isinstance(approval, ToolDenied)
            self._end_pending(call_id, "cancel" if refused else "proceed_once", source)
            if refused and (call := self.calls.pop(call_id, None)):
                call.span.end("denied")
        for call_id, result in results.calls.items():
            error = result if isinstance(result, ModelRetry | ToolFailed) else None
            self._end_pending(call_id, "error" if error else "proceed_once", source, error)
            self.end_call(call_id, None if error else result, error)

    def _end_pending(self, call_id: str, decision: str, source: str, error: Exception | None = None) -> None:
        if (call := self.calls.get(call_id)) and (pending := call.pending):
            call.pending = None
            if pending.type.name == "tool.blocked_on_user":
                pending.set(decision=decision, source=source)
            pending.end_with(error)

    @adapter.guarded
    def pause(self, requests: DeferredToolRequests) -> None:
        self.defer(requests)
        self.calls.clear()
        token = self.span.suspend()
        for reader in self.readers:
            if response := last_response(reader.all_messages()):
                response.metadata = {**(response.metadata or {}), _TOKEN: token}

    @adapter.guarded
    def end(self, error: BaseException | None, *, finished: bool) -> None:
        for call in self.calls.values():  # the run ended before their turn came
            for span in filter(None, (call.pending, call.span)):
                span.end("cancelled")
        self.calls.clear()
        self.readers.clear()
        if error is None and not finished:
            self.span.end("cancelled")
        else:
            self.span.end_with(error)


def last_response(history: Sequence[ModelMessage]) -> ModelResponse | None:
    return next((message for message in reversed(history) if isinstance(message, ModelResponse)), None)

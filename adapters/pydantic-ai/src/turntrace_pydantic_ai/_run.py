"""What a run of this framework adds to the kit's: its deferred calls, and where its pause is kept."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ModelRetry, ToolDenied, ToolFailed
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from turntrace import Span
from turntrace_adapterkit import Run, ToolCall

from ._adapter import adapter
from ._built_in import parent_here

_TOKEN = "turntrace"  # its key in the metadata of the response whose calls are pending

current_run: ContextVar[AgentRun | None] = ContextVar("turntrace_pydantic_ai_run", default=None)


class AgentRun(Run):
    """It holds each call from its first hook to its end, since the framework comes to a call in several steps."""

    is_entered = False
    """The framework has begun the run in a task of its own."""
    polled: Span | None = None
    """The request whose response the provider is still working on."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.readers: list[Any] = []
        """The objects whose `all_messages()` the app may save."""

    @classmethod
    def resume_from(cls, history: Sequence[ModelMessage], results: DeferredToolResults) -> AgentRun | None:
        response = last_response(history)
        if not (token := response and (response.metadata or {}).get(_TOKEN)):
            return None
        run = cls.resume(token)
        run.answer(results, source="resume")
        return run

    @adapter.guarded
    def call_of(self, part: ToolCallPart) -> ToolCall:
        call = self.call(part.tool_name, part.tool_call_id, part.args)
        call.open_under(parent_here())
        call.hold()
        return call

    @adapter.guarded
    def defer(self, requests: DeferredToolRequests) -> None:
        for part in (*requests.approvals, *requests.calls):
            if call := self.call_of(part):
                if requests.kind(part.tool_call_id) == "external":
                    call.executing().start()
                else:
                    call.ask()

    @adapter.guarded
    def answer(self, results: DeferredToolResults, source: str) -> None:
        for call_id, approval in results.approvals.items():
            if call := self.held.get(call_id):
                is_refused = approval is False or isinstance(approval, ToolDenied)
                call.decide("cancel" if is_refused else "proceed_once", source)
                if is_refused:
                    call.end()
        for call_id, result in results.calls.items():
            if call := self.held.get(call_id):
                _take_result(call, result, source)

    @adapter.guarded
    def pause_for(self, requests: DeferredToolRequests) -> None:
        self.defer(requests)
        token = self.pause()
        for reader in self.readers:
            if response := last_response(reader.all_messages()):
                response.metadata = {**(response.metadata or {}), _TOKEN: token}

    @adapter.guarded
    def close(self, error: BaseException | None, *, finished: bool) -> None:
        self.readers.clear()
        if self.polled:
            self.polled.end_with(error)
        self.end("completed" if finished else "cancelled", error)


def _take_result(call: ToolCall, result: Any, source: str) -> None:
    """A call that was deferred as a question, or as work outside the run, has its result."""
    error = result if isinstance(result, ModelRetry | ToolFailed) else None
    if call.wait and error:
        call.wait.end(error=error, decision="error", source=source)
    call.decide("proceed_once", source)
    if call.execution and not call.execution.outcome:
        call.execution.end_with(error)
    end_call(call, None if error else result, error)


@adapter.guarded
def end_call(call: ToolCall, result: Any = None, error: BaseException | None = None) -> None:
    if isinstance(error, ToolRetryError | ToolFailedError):  # the form in which the model is told
        error = error.__cause__ or error
    call.end(result, None if call.refused else call.failure or error)


def has_run(call: ToolCall) -> bool:
    return call.execution is not None


def last_response(history: Sequence[ModelMessage]) -> ModelResponse | None:
    return next((message for message in reversed(history) if isinstance(message, ModelResponse)), None)

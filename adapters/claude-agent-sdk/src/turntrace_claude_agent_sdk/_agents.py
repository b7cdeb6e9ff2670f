"""One run of the main agent or of a subagent: its model calls and its tool calls, as Claude Code reports them."""

from typing import Any

from turntrace import Span
from turntrace_adapterkit import Run, ToolCall, first_token
from turntrace_adapterkit.apis import messages_counts

from ._models import SYNTHETIC, Models
from ._transcripts import PastCall, without_content

_SIDE_BY_SIDE = {"Agent", "Task", "Read", "Glob", "Grep", "WebFetch", "WebSearch"}  # the rest wait for earlier calls
_ANSWERED_WITH_ERROR = "the tool answered with an error"  # the answer itself is content


class Call(ToolCall):
    """No message says when one of Claude Code's own tools starts, so that is worked out when it has ended."""

    def __init__(self, agent: Agent, name: str, call_id: str, arguments: Any) -> None:
        super().__init__(agent, name, call_id, arguments)
        self._agent = agent
        self.free_at = agent.span.now()
        """When it was asked for, or when the last hook or wait before its execution ended."""

    @property
    def runs_side_by_side(self) -> bool:
        return self.name in _SIDE_BY_SIDE

    def note_execution(self) -> None:
        """The tool has run, unless it was refused."""
        if self.execution or self.refused:
            return
        began = self.free_at if self.runs_side_by_side else max(self.free_at, self._agent.last_result_at)
        self.open(at=began)
        self.executing().start(at=began)

    def note_interruption(self) -> None:
        """Its run is ending while it is the first call without a result. So it was running, unless it was waiting."""
        if self.wait is None:
            self.note_execution()

    def end_execution(self, failed: bool, at: int | None = None) -> None:
        self.note_execution()
        if self.execution:
            self.execution.end(error=_ANSWERED_WITH_ERROR if failed else None, at=at)

    def finish(self, result: Any, failed: bool, about: dict[str, Any]) -> None:
        self.refused |= (about.get("permission_decision") or {}).get("decision") == "reject"
        if self.wait:
            self.decide("aborted", "system")
        if self.refused or not about.get("non_execution_kind"):
            self.end_execution(failed)
            self.end(result, _ANSWERED_WITH_ERROR if failed and not self.refused else None)
        else:
            self.open()
            self.cancel()
        self._agent.got_result()


class Agent(Run):
    models: Models
    model: str | None = None
    ended_at: int | None = None
    """When a subagent reported back."""
    last_usage: dict[str, Any] | None = None
    """That of a foreground subagent's last call, which comes with its tool's result."""
    last_total: int | None = None
    """All the tokens of a subagent's last call."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.last_result_at = span.now()
        self.recorded: dict[str, PastCall] = {}
        """Its calls as its transcript has them."""
        self._seen: dict[str, PastCall] = {}  # those that did not come as a stream
        self._owes_answer = True
        self._request: Span | None = None
        self._streamed: dict[str, Any] = {}  # the message of the latest stream

    def requesting(self) -> None:
        if self._request is None:
            self._request = self.models.start(self.model, self.span)

    def retrying(self, cause: str, delay_seconds: float) -> None:
        if span := self._request:
            failed = [*span.fields.get("failed_attempts", ()), cause]
            waited = (span.now() - span.start_time) / 1e9 + delay_seconds
            span.set(failed_attempts=failed, attempt=len(failed) + 1, retry_seconds=waited)

    def stream_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "message_start":
            self.requesting()
            self._streamed = without_content(event["message"])
        if (span := self._request) is None:
            return
        if kind == "message_start":
            span.mark_item()
            span.set(stream=True)
            self.models.describe(span, self._streamed)
        elif kind == "content_block_delta":
            first_token(span)
        elif kind == "message_delta":
            given = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            self._streamed["usage"] = {**(self._streamed["usage"] or {}), **given}
            self._streamed["stop_reason"] = event["delta"].get("stop_reason")
            self.models.describe(span, self._streamed)
        elif kind == "message_stop":
            self._end_request()

    def answer(self, message: dict[str, Any], error: str | None) -> None:
        """One block of a model's answer. `error` is one of Claude Code's fixed words, such as `rate_limit`."""
        self._owes_answer = False
        if message.get("model") == SYNTHETIC:
            self._end_request("failed" if error else "cancelled", error and f"the model call failed: {error}")
        elif message.get("id") == self._streamed.get("id"):
            pass
        elif self._request:  # Claude Code has fallen back to a call without a stream
            self._streamed = without_content(message)
            self.models.describe(self._request, message)
            self._end_request()
        else:
            now = self.span.now()
            call = self._seen.setdefault(message["id"], PastCall(self.last_result_at, now, {}))
            call.end, call.message = now, without_content(message)

    def got_result(self) -> None:
        self._owes_answer = True
        self.last_result_at = self.span.now()

    def _end_request(self, outcome: Any = "completed", error: str | None = None) -> None:
        span, self._request = self._request, None
        if span:
            span.end(outcome, error)

    def write_calls(self, outcome: str) -> None:
        """Call before the run ends."""
        self._end_request("failed" if outcome == "failed" else "cancelled")
        began, now = self.span.start_time, self.ended_at or self.span.now()
        recorded = {key: call for key, call in self.recorded.items() if call.end >= began}  # it may have run before
        calls = sorted({**self._seen, **recorded}.values(), key=lambda call: call.end)
        if outcome == "completed" and self.ended_at:
            self._complete_the_last(calls, now)
        for call in calls:
            start = min(max(call.start, began), now)
            self.models.write(PastCall(start, min(max(call.end, start), now), call.message), self.span)

    def _complete_the_last(self, calls: list[PastCall], now: int) -> None:
        """The transcript is written a moment late, so it often lacks a subagent's last call."""
        last = calls[-1].message if calls else {}
        if last.get("stop_reason") not in (None, "tool_use"):
            return
        if self._owes_answer:
            message = {"model": last.get("model") or self.model, "usage": self.last_usage, "stop_reason": "end_turn"}
            calls.append(PastCall(self.last_result_at, now, message))
        elif self.last_total and last.get("usage") and not last.get("stop_reason"):
            written = self.last_total - messages_counts(last["usage"]).get("input_tokens", self.last_total)
            if written > 0:
                last |= {"usage": {**last["usage"], "output_tokens": written}, "stop_reason": "end_turn"}

"""What a run of this framework adds to the kit's: its interruptions, and the agents that it uses as tools."""

from collections import Counter
from collections.abc import Iterable, Mapping

from agents import ToolApprovalItem
from turntrace_adapterkit import Run, ToolCall


class AgentRun(Run):
    caller: ToolCall | None = None
    """The agent-as-tool call that it runs for. Its pauses go up through that call."""
    failed_requests = 0  # in a row
    guardrail_verdict: BaseException | str | None = None  # a streamed run raises these only to its reader

    def settle_calls(self) -> None:
        """The framework has moved on, so a call that is still held is over. One that still waits was refused."""
        for call in list(self.held.values()):
            if call.paused_runs or call.span is None:
                call.cancel()
                continue
            if call.wait:
                call.decide("cancel")
            call.end()

    def interrupt(self, interruptions: Iterable[ToolApprovalItem]) -> str | None:
        """Pause, and return the token, unless the pause goes on up to the caller's run."""
        beneath = Counter((call.name, call.id) for call in self.all_held() if call.question and call.run is not self)
        for item in interruptions:
            name = item.name or "tool"
            if beneath[name, item.call_id]:
                beneath[name, item.call_id] -= 1
            else:
                self.call(name, item.call_id, item.arguments).ask()
        if self.caller:
            self.caller.paused_runs.append(self)
            return None
        return self.pause()

    def apply(self, decisions: Mapping[str, str]) -> None:
        for call in list(self.all_held()):
            if decision := decisions.get(decision_key(call.name, call.id)):
                decide(call, decision)


def decide(call: ToolCall, decision: str) -> None:
    """A refused call ends now, but stays held: the framework may pass over it once more, to tell the model."""
    was_waiting = call.wait is not None
    call.decide(decision)
    if was_waiting and call.refused:
        call.end()
        call.hold()


def proceed(call: ToolCall) -> None:
    """It is about to run. A wait that is still open was answered without `RunState.approve`."""
    call.decide("proceed_once")
    call.open()


def decision_key(name: str | None, call_id: str | None) -> str:
    return f"{name or 'tool'} {call_id}"

"""The hook commands of settings files, which Claude Code runs itself.

Their messages name the event and the tool, but neither the agent nor the call, and they may overtake the messages that
tell of that call. So a command gets its span once it has ended, when those have arrived.
"""

from typing import Any, NamedTuple, cast

from ._agents import Agent, Call
from ._callbacks import Pending, running_hook

_BLOCKING_EXIT_CODE = 2


class Command(NamedTuple):
    name: str
    """The event and, for most events, what it is about: `PreToolUse:Bash`."""
    began: int

    def write(self, response: dict[str, Any], agents: list[Agent]) -> None:
        """`agents` are those that are running, outermost first."""
        self.place(agents).on_answer({"decision": "block"} if response.get("exit_code") == _BLOCKING_EXIT_CODE else {})

    def place(self, agents: list[Agent]) -> Pending:
        """Start its span: under its call if only one can be meant, or else under the agent."""
        event, _, subject = self.name.partition(":")
        calls = [*_next_calls(agent, subject, event) for agent in agents]
        if len(calls) == 1:
            return running_hook(event, self.name, agents[0].span, calls[0], self.began)
        if event.startswith("Subagent"):
            owners = [agent.span for agent in agents if agent.span.type.name == "subagent"]
        else:
            owners = list({call.run.span for call in calls if call.run})
        pending = running_hook(event, self.name, owners[0] if len(owners) == 1 else agents[0].span, None, self.began)
        if event == "PreToolUse":
            for call in calls:
                call.free_at = pending.span.now()
        return pending


def _next_calls(agent: Agent, tool_name: str, event: str) -> list[Call]:
    """The calls of this tool that an agent may have come to."""
    calls = [cast(Call, call) for call in agent.held.values() if call.name == tool_name]
    if event == "PreToolUse":
        calls = [call for call in calls if call.execution is None]
    return calls if calls and calls[0].runs_side_by_side else calls[:1]

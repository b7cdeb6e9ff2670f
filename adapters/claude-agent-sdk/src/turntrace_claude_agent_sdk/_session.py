"""One Claude Code process: which turn, subagent and tool call each message is about."""

from collections import deque
from contextvars import Context, copy_context
from typing import Any, cast

from turntrace import Span
from turntrace_adapterkit import messages
from turntrace_subagent import subagent

from . import _callbacks
from ._agents import Agent, Call
from ._callbacks import Pending
from ._commands import Command
from ._models import Models

type Message = dict[str, Any]
_NAME = "claude"
_SUBAGENT_OUTCOMES = {"completed": "completed", "failed": "failed"}


class Session:
    def __init__(self, options: Any) -> None:
        self._options = options
        self._models = Models(getattr(options, "env", None) or {})
        self._model: str | None = getattr(options, "model", None)
        self._turn: Agent | None = None
        self._queued: deque[tuple[Context, Any]] = deque()  # prompts that were sent during a turn
        self._subagents: dict[str, Agent] = {}  # by the id of the agent, and by that of the tool call which began it
        self._pending: dict[str, Pending] = {}
        self._commands: dict[str, Command] = {}  # those that are running
        self._hook_names: dict[str, str] = {}

    def sent(self, message: Message) -> None:
        match message.get("type"):
            case "user":
                self._queued.append((copy_context(), message.get("message")))
                self._main()
            case "control_request" if message["request"].get("subtype") == "initialize":
                self._hook_names = _callbacks.hook_names(self._options, message["request"].get("hooks"))
            case "control_response" if pending := self._pending.pop(message["response"].get("request_id"), None):
                if message["response"].get("subtype") == "error":
                    pending.span.end(error="the callback raised an exception")
                else:
                    pending.on_answer(message["response"].get("response") or {})

    def received(self, message: Message) -> Span | None:
        """Return the span in which the app's callback for this message is to run, if there is one."""
        if self._turn and (session_id := message.get("session_id")):
            _note_session(self._turn.span, session_id)
        match message.get("type"):
            case "stream_event" if agent := self._agent_of(message):
                agent.stream_event(message["event"])
            case "assistant" if agent := self._agent_of(message):
                self._answer(agent, message)
            case "user":
                self._tool_results(message)
            case "system":
                self._system(message)
            case "result":
                self._result(message)
            case "control_request" if pending := self._callback(message["request"]):
                self._pending[message["request_id"]] = pending
                return pending.span
            case "control_cancel_request" if pending := self._pending.pop(message["request_id"], None):
                pending.span.end("cancelled")
        return None

    def close(self, error: Exception | None) -> None:
        """The process has gone, so nothing that is open will end by itself."""
        outcome = "failed" if error else "cancelled"
        for pending in self._pending.values():
            pending.span.end("cancelled")
        self._cancel_commands()
        for agent in reversed(self._agents()):
            self._end(agent, outcome, error)

    def subagent_of(self, message: Message) -> Agent | None:
        return self._subagents.get(message.get("task_id", ""))

    def _main(self) -> Agent:
        """The turn. One begins without a prompt when Claude Code takes up a background task's result."""
        if self._turn is None:
            context, prompt = self._queued.popleft() if self._queued else (Context(), None)
            turn = self._turn = context.run(Agent.begin, _NAME)
            turn.models, turn.model = self._models, self._model
            if prompt and messages.capturing(turn.span):
                turn.span.set(input_messages=messages.inputs([prompt]))
        return self._turn

    def _agent_of(self, message: Message) -> Agent | None:
        if key := message.get("agent_id") or message.get("parent_tool_use_id"):
            return self._subagents.get(key)
        return self._main()

    def _agents(self) -> list[Agent]:
        """Those that are running, outermost first."""
        return [*filter(None, [self._turn]), *dict.fromkeys(self._subagents.values())]

    def _find(self, call_id: str | None) -> Call | None:
        return next((cast(Call, agent.held[call_id]) for agent in self._agents() if call_id in agent.held), None)

    def _call(self, agent: Agent, name: str, call_id: str, arguments: Any) -> Call:
        """A callback about a call may arrive before the answer that asks for it."""
        call = self._find(call_id) or Call(agent, name, call_id, arguments)
        call.hold()
        return call

    def _answer(self, agent: Agent, message: Message) -> None:
        agent.answer(message["message"], message.get("error"))
        for block in messages.listed(message["message"].get("content")):
            if block.get("type") == "tool_use":
                self._call(agent, block["name"], block["id"], block.get("input"))

    def _tool_results(self, message: Message) -> None:
        about = {each.get("id"): each for each in messages.listed(message.get("tool_result_meta"))}
        for block in messages.listed(message["message"].get("content")):
            if block.get("type") == "tool_result" and (call := self._find(block.get("tool_use_id"))):
                if (agent := self._subagents.get(call.key)) and agent.ended_at:
                    returned = message.get("tool_use_result")
                    agent.last_usage = messages.get(returned, "usage")
                    agent.model = messages.get(returned, "resolvedModel")
                    self._end_subagent(agent, "completed")
                call.finish(block.get("content"), bool(block.get("is_error")), about.get(call.id, {}))

    def _system(self, message: Message) -> None:
        match message.get("subtype"):
            case "init":
                self._main().model = self._model = message.get("model")
                _note_session(self._main().span, message.get("session_id"))
            case "status" if message.get("status") == "requesting" and (agent := self._agent_of(message)):
                agent.requesting()
                if not self._subagents:
                    self._commands.clear()  # nothing waits for one that is still running, so it is an async one
            case "api_retry" if self._turn and not message.get("agent_id"):
                cause = message.get("error_status") or message.get("error")
                self._turn.retrying(str(cause), message.get("retry_delay_ms", 0) / 1000)
            case "task_started" if message.get("task_type") == "local_agent":
                self._start_subagent(message)
            case "task_notification" if agent := self.subagent_of(message):
                agent.last_total = (message.get("usage") or {}).get("total_tokens")
                outcome = _SUBAGENT_OUTCOMES.get(message.get("status", ""), "cancelled")
                if outcome != "completed" or not self._find(message.get("tool_use_id")):  # else its result follows
                    self._end_subagent(agent, outcome)
            case "hook_started" if agents := self._agents():
                self._commands[message["hook_id"]] = Command(message.get("hook_name", ""), agents[0].span.now())
            case "hook_response" if (command := self._commands.pop(message["hook_id"], None)) and self._agents():
                command.write(message, self._agents())

    def _cancel_commands(self) -> None:
        while self._commands and (agents := self._agents()):
            self._commands.popitem()[1].place(agents).span.end("cancelled")

    def _start_subagent(self, message: Message) -> None:
        call = self._find(message.get("tool_use_id"))
        if call:
            call.note_execution()
        agent = Agent(
            subagent(
                message.get("subagent_type") or "agent",
                "background" if message.get("is_backgrounded") else "foreground",
                message["task_id"],
                built_in=None,
                parent=call.open() if call else self._main().span,
            )
        )
        agent.models = self._models
        self._subagents[message["task_id"]] = agent
        if call:
            self._subagents[call.key] = agent

    def _end_subagent(self, agent: Agent, outcome: str) -> None:
        self._subagents = {key: other for key, other in self._subagents.items() if other is not agent}
        self._end(agent, outcome)

    def _callback(self, request: Message) -> Pending | None:
        match request.get("subtype"):
            case "can_use_tool" if (agent := self._agent_of(request)) and (call_id := request.get("tool_use_id")):
                return _callbacks.permission(self._call(agent, request["tool_name"], call_id, request.get("input")))
            case "hook_callback":
                return self._hook(request, request.get("input") or {})
            case "mcp_message" if request["message"].get("method") == "tools/call":
                meta = request["message"]["params"].get("_meta") or {}
                if call := self._find(meta.get("claudecode/toolUseId")):
                    return _callbacks.tool_in_this_process(call)
        return None

    def _hook(self, request: Message, given: Message) -> Pending | None:
        event = given.get("hook_event_name", "")
        agent = self._subagents.get(given.get("agent_id", "")) or self._turn
        if agent is None and event == "UserPromptSubmit":
            agent = self._main()
        if agent is None:
            return None
        call = self._find(given.get("tool_use_id"))
        if call is None and event == "PreToolUse":
            call = self._call(agent, given["tool_name"], given["tool_use_id"], given.get("tool_input"))
        return _callbacks.running_hook(event, self._hook_names.get(request["callback_id"]), agent.span, call)

    def _result(self, message: Message) -> None:
        turn, is_aborted = self._main(), str(message.get("terminal_reason")).startswith("aborted")
        if is_aborted:
            self._cancel_commands()
        elif not self._subagents:
            self._commands.clear()
        self._turn = None
        for _ in range(len(self._queued) - message.get("queued_turn_count", len(self._queued))):
            self._queued.popleft()  # Claude Code has answered it as part of this turn
        outcome, error = "completed", None
        if is_aborted:
            outcome = "cancelled"
        elif message.get("is_error"):
            outcome, error = "failed", f"the turn ended with {message.get('terminal_reason') or message.get('subtype')}"
            turn.span.set_attribute("http.response.status_code", message.get("api_error_status"))
        elif isinstance(answer := message.get("result"), str) and messages.capturing(turn.span):
            turn.span.set(output_messages=[messages.output([messages.text(answer)], "stop")])
        self._models.note_totals(message.get("model_usage_since_last_result") or {})
        self._end(turn, outcome, error, is_last=not self._subagents)

    def _end(self, agent: Agent, outcome: str, error: Exception | str | None = None, is_last: bool = False) -> None:
        agent.write_calls(outcome)
        if is_last:
            self._models.write_the_rest(agent.span)
        if running := next(iter(agent.held.values()), None):
            cast(Call, running).note_interruption()
        agent.end(outcome, error, at=agent.ended_at)


def _note_session(span: Span, session_id: str | None) -> None:
    if span.type.name == "interaction" and "session.id" not in span.inherited:
        span.set(session_id=session_id)

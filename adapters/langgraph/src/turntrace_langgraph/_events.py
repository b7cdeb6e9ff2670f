"""What LangGraph's callbacks tell of one run: its nodes, its pause and its resume."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import ToolMessage
from langgraph.callbacks import GraphCallbackHandler
from langgraph.errors import GraphInterrupt
from turntrace_adapterkit import ToolCall, first_token, open_request
from turntrace_adapterkit.messages import capturing

from . import _content
from ._adapter import adapter
from ._invocation import Invocation


class Events(GraphCallbackHandler):
    run_inline = True
    ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, invocation: Invocation, graph: Any) -> None:
        self._invocation, self._run, self._graph = invocation, invocation.run, graph
        self._id: UUID | None = None
        self._nodes: dict[UUID, str] = {}  # those that are running

    @property
    def is_stopping(self) -> bool:
        return self._invocation.interrupted and not self._nodes

    def added_to(self, config: Any) -> dict[str, Any]:
        config = config or {}
        callbacks = config.get("callbacks") or []
        if isinstance(callbacks, BaseCallbackManager):
            callbacks = callbacks.copy()
            callbacks.add_handler(self)
            return {**config, "callbacks": callbacks}
        return {**config, "callbacks": [*callbacks, self]}

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        if self._id is None:
            self._id = run_id
        elif parent_run_id == self._id:
            self._nodes[run_id] = details.get("name") or "node"

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if node := self._nodes.pop(run_id, None):
            self._note_unknown_tools(node, outputs)
        elif run_id == self._id:
            self._note_output(outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if run_id in self._nodes and isinstance(error, GraphInterrupt):
            self._invocation.node_paused(self._nodes[run_id], error)
        self._nodes.pop(run_id, None)

    def on_interrupt(self, event: Any) -> None:
        if event.run_id == self._id:
            self._invocation.breakpoint()

    def on_resume(self, event: Any) -> None:
        if event.run_id == self._id:
            self._invocation.answer()

    def on_llm_new_token(self, token: Any, **details: Any) -> None:
        if request := open_request():
            request.mark_item()
            if token:
                first_token(request)

    @adapter.guarded
    def _note_output(self, outputs: Any) -> None:
        if capturing(self._run.span) and not self._invocation.interrupted:
            self._run.span.set(output_messages=_content.of_state(outputs, is_output=True))

    @adapter.guarded
    def _note_unknown_tools(self, node: str, outputs: Any) -> None:
        """A call of a tool that does not exist runs nothing, and shows only in the node's answer."""
        runnable = getattr(self._graph.nodes.get(node), "bound", None)
        if isinstance(outputs, dict) and hasattr(runnable, "tools_by_name"):
            for answer in outputs.get("messages", ()):
                is_error = isinstance(answer, ToolMessage) and answer.status == "error"
                if is_error and answer.tool_call_id not in self._run.called:
                    ToolCall(self._run, answer.name, answer.tool_call_id).end(error="there is no such tool")

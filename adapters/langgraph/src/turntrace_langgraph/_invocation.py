"""One call of a graph: it begins a run or takes one up again, and ends or pauses it."""

from typing import Any, cast

import turntrace
from langgraph.errors import GraphDrained, GraphInterrupt
from langgraph.types import Command
from turntrace import Span
from turntrace_adapterkit import Run, ToolCall, agent_span
from turntrace_adapterkit.messages import capturing

from . import _content
from ._adapter import adapter
from ._decisions import answer_to, is_refusal
from ._run import GraphRun, Question, interrupts_in, label, wait_key
from ._signals import is_pause
from ._thread import Pause, Thread
from ._tools import block_of, tool_around

_BREAKPOINT = ""  # in place of an interrupt's id: any resume answers it


class Invocation:
    run: GraphRun

    def __init__(self, graph: Any, input: Any, config: Any) -> None:
        self.thread = Thread(graph, config)
        self.may_resume = input is None or isinstance(input, Command)
        self.interrupted = False
        self._graph, self._input, self._config = graph, input, config
        self._above: Run | ToolCall | None = None  # what a pause of this run goes up through
        self._unanswered = False

    @adapter.guarded
    def begin(self, pause: Pause | None) -> Span:
        here = turntrace.current()
        tool, key = tool_around(here), ""
        if agent_span(None).fields.get("kind") == "foreground" and (outer := GraphRun.around(here)):
            self._above = block.call if (block := block_of(tool)) else outer
            key = outer.key_for_subgraph(tool, self.thread.task)
        if pause:
            self.run = self._resume(pause)
            key = self.run.key
        else:
            self.run = self._paused_above(key) or self._new_run(in_tool=tool is not None)
        self.run.take_key(key)
        return self.run.span

    def _new_run(self, in_tool: bool) -> GraphRun:
        name = self._graph.get_name()
        if name == "LangGraph" and self.thread.task and not in_tool:
            name = self.thread.task.partition(":")[0]  # a subgraph without a name goes by its node's
        run = GraphRun.begin(name, self.thread.id)
        label(run, self._graph.config, self._config)
        if capturing(run.span):
            run.span.set(input_messages=_content.of_state(self._input))
        return run

    def _paused_above(self, key: str) -> GraphRun | None:
        paused = cast(list[GraphRun], self._above.paused_runs if self._above else [])
        for run in list(paused):
            if run.key == key:
                paused.remove(run)
                return run
        return None

    def _resume(self, pause: Pause) -> GraphRun:
        run, self._unanswered = GraphRun.resume(pause["token"]), True
        for call, _ in run.waiting():
            interrupt_id, index, stand_in = pause["asked"].get(wait_key(call), (None, None, False))
            call.question = Question(None, index, interrupt_id, stand_in)
        return run

    @adapter.guarded
    def answer(self) -> None:
        """LangGraph has accepted the input that resumes this run: end the waits that it answers."""
        if not self._unanswered:
            return
        self._unanswered = False
        given = getattr(self._input, "resume", None)
        for call, question in self.run.waiting():
            answer = answer_to(question.id, given) if question.id else None
            if answer is None and question.id != _BREAKPOINT:
                continue
            call.decide("cancel" if is_refusal(answer, question.index) else "proceed_once", "user")
            if question.stand_in or (call.refused and question.index is not None):  # no tool will run to end it
                call.end()

    @adapter.guarded
    def node_paused(self, node: str, error: BaseException) -> None:
        self.interrupted = True
        for interrupt in self.run.unasked(error):
            self.run.call(node, interrupt.id).ask(Question(interrupt, stand_in=True))
        raised = {id(one) for one in interrupts_in(error)}
        for _, question in self.run.waiting():
            if id(question.interrupt) in raised:
                question.id = question.interrupt.id

    def breakpoint(self) -> None:
        self.interrupted = True
        if not self.run.waiting():
            self.run.call("breakpoint", None).ask(Question(id=_BREAKPOINT, stand_in=True))

    @adapter.guarded
    def end(self, error: BaseException | None) -> Pause | None:
        """Return what to save, if the run has paused."""
        run = self.run
        if isinstance(error, GraphInterrupt):
            self.breakpoint()
        is_paused = (
            is_pause(error)
            or (self.interrupted and (error is None or isinstance(error, GeneratorExit)))
            or (self._unanswered and isinstance(error, Exception))  # a resume that LangGraph turned down
        )
        if not is_paused or run.span.outcome:
            run.end(error=error)
            return None
        for span in reversed(list(run.running)):  # left behind by their node, and run afresh after the pause
            span.end("paused")
        goes_up = isinstance(error, GraphInterrupt) or (isinstance(error, GraphDrained) and self.thread.task)
        if goes_up and self._above and self._above.span and not self._above.span.outcome:
            self._above.paused_runs.append(run)
            return None
        asked = {wait_key(call): [asks.id, asks.index, asks.stand_in] for call, asks in run.waiting()}
        token = run.pause()
        return {"token": token, "asked": asked} if run.span.start_time else None

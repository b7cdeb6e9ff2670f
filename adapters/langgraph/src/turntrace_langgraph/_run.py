"""One run of one graph, and the spans that it holds open across a pause.

LangGraph pauses by raising through everything that is running, and resumes by running it all again. So a span that the
pause passes through is held under a key that the second run will also arrive at, and is taken up again there. A key is
a path: a run's key, then a tool call, then a part of that call or a run within it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import turntrace
from langgraph.errors import GraphDrained, GraphInterrupt
from langgraph.types import Command
from turntrace import Span
from turntrace_adapterkit.messages import capturing
from turntrace_tools import blocked_on_user, tool

from . import _content
from ._adapter import adapter
from ._decisions import answer_to, is_refusal
from ._thread import Pause, Thread

PAUSES = (GraphInterrupt, GraphDrained)
REFUSED = "langgraph.refused"
_RUN, _KEY = "langgraph.run", "langgraph_run"
_WAIT = "/tool.blocked_on_user"
_BREAKPOINT = ""  # in place of an interrupt's id: any resume answers it


@dataclass
class Question:
    """What a wait is waiting for."""

    interrupt: Any = None  # None at a breakpoint
    index: int | None = None  # which of the interrupt's decisions
    id: str | None = None  # the interrupt's, once it has left its node: of several in one node, only the first does
    stand_in: bool = False  # its tool span stands for a node, and ends with the wait


def run_around(span: Span | None) -> Run | None:
    while span is not None and _RUN not in span.state:
        span = span.nearest("subagent") or span.nearest("interaction")
    return span.state[_RUN] if span else None


def tool_key(run_key: str, name: str | None, call_id: str | None) -> str:
    return f"{run_key}/{call_id or name}"


def part_key(call_key: str, type_name: str, name: str | None = None) -> str:
    return f"{call_key}/{type_name}/{name}" if name else f"{call_key}/{type_name}"


class Run:
    span: Span

    def __init__(self, graph: Any, input: Any, config: Any) -> None:
        self.thread = Thread(graph, config)
        self.name: str = graph.get_name()
        if self.name == "LangGraph" and self.thread.task and not _call_around(turntrace.current()):
            self.name = self.thread.task.partition(":")[0]  # a subgraph without a name goes by its node's
        self.may_resume = input is None or isinstance(input, Command)
        self.key = ""
        self.held: dict[str, Span] = {}
        self.questions: dict[str, Question] = {}
        self.running: dict[Span, None] = {}
        self.called: set[str | None] = set()
        self.interrupted = False
        self._input = input
        self._outer: Run | None = None
        self._begun: Counter[str] = Counter()
        self._unanswered = False

    def begin(self, pause: Pause | None, fresh: Span) -> Span:
        self.span = fresh
        self._begin(pause)
        self.span.start().state[_RUN] = self
        self.span.hand_down({}, **{_KEY: self.key})
        return self.span

    @adapter.guarded
    def _begin(self, pause: Pause | None) -> None:
        here = turntrace.current()
        if self.span.fields.get("kind") == "foreground" and (outer := run_around(here)):
            self._outer, self.held, self.questions = outer, outer.held, outer.questions
            place = f"{_key_of(call) if (call := _call_around(here)) else outer.key}/{self.thread.task}"
            outer._begun[place] += 1
            self.key = f"{place}#{outer._begun[place]}"
        if pause:
            self._resume(pause)
        elif held := self.held.pop(self.key, None):
            self.span = held
        elif capturing(self.span.start()):
            self.span.set(input_messages=_content.of_state(self._input))

    def _resume(self, pause: Pause) -> None:
        self.span = turntrace.resume(pause["token"])
        self.key, self._unanswered = self.span.notes.get(_KEY, self.key), True
        for span in self.span.open_spans:
            if self.held.setdefault(_key_of(span), span) is not span:
                span.end("cancelled")
        for key, (interrupt_id, index, stand_in) in pause["asked"].items():
            self.questions[key] = Question(None, index, interrupt_id, stand_in)

    @adapter.guarded
    def answer(self) -> None:
        """LangGraph has accepted the input that resumes this run: end the waits that it answers."""
        if not self._unanswered:
            return
        self._unanswered = False
        given = getattr(self._input, "resume", None)
        for key in self._beneath(self.questions, self.key):
            question = self.questions[key]
            answer = answer_to(question.id, given) if question.id else None
            if answer is not None or question.id == _BREAKPOINT:
                self._decide(key, question, is_refusal(answer, question.index))

    def _decide(self, key: str, question: Question, refused: bool) -> None:
        del self.questions[key]
        call_key = key.removesuffix(_WAIT)
        if wait := self.held.pop(key, None):
            wait.end(decision="cancel" if refused else "proceed_once", source="user")
        if call := self.held.get(call_key):
            call.state[REFUSED] = refused
            if question.stand_in or (refused and question.index is not None):  # no tool will run to end it
                self.held.pop(call_key).end("denied" if refused else "completed")

    def ask(self, name: str, call_id: str | None, question: Question, **content: Any) -> None:
        """Open the wait for a tool call, and the call too unless it is held. One that is still open goes on."""
        key = tool_key(self.key, name, call_id)
        if key not in self.held:
            self.held[key] = tool(name, call_id, parent=self.span, **content).start()
        if key + _WAIT not in self.held:
            self.held[key + _WAIT] = blocked_on_user(parent=self.held[key]).start()
        self.questions[key + _WAIT] = question

    def unasked(self, error: BaseException) -> list[Any]:
        """The interrupts in a pause that have no wait yet."""
        asked = {id(question.interrupt) for question in list(self.questions.values())}
        return [one for one in _interrupts(error) if id(one) not in asked]

    @adapter.guarded
    def node_paused(self, node: str, error: BaseException) -> None:
        self.interrupted = True
        for interrupt in self.unasked(error):
            self.ask(node, interrupt.id, Question(interrupt, stand_in=True))
        raised = {id(one) for one in _interrupts(error)}
        for question in list(self.questions.values()):
            if id(question.interrupt) in raised:
                question.id = question.interrupt.id

    def breakpoint(self) -> None:
        self.interrupted = True
        if not self._beneath(self.questions, self.key):
            self.ask("breakpoint", None, Question(id=_BREAKPOINT, stand_in=True))

    @adapter.guarded
    def end(self, error: BaseException | None) -> Pause | None:
        """Return what to save, if the run has paused."""
        if isinstance(error, GraphInterrupt):
            self.breakpoint()
        is_paused = (
            isinstance(error, PAUSES)
            or (self.interrupted and (error is None or isinstance(error, GeneratorExit)))
            or (self._unanswered and isinstance(error, Exception))  # a resume that LangGraph turned down
        )
        if is_paused:
            for span in reversed(list(self.running)):  # left behind by their node, and run afresh after the pause
                span.end("paused")
            goes_up = isinstance(error, GraphInterrupt) or (isinstance(error, GraphDrained) and self.thread.task)
            if goes_up and self._outer and not self._outer.span.outcome:
                self.held[self.key] = self.span
                return None
        asked = {key: self.questions[key] for key in self._beneath(self.questions, self.key)}
        token = self.span.suspend() if is_paused and not self.span.outcome else None
        self.release(self.key)
        self.span.end_with(error)
        del self.span.state[_RUN]
        if token is None or self.span.start_time == 0:
            return None
        return {"token": token, "asked": {key: [q.id, q.index, q.stand_in] for key, q in asked.items()}}

    def release(self, key: str) -> None:
        """End what is held beneath a key, now that nothing will come back for it."""
        for inner in reversed(self._beneath(self.held, key)):
            self.questions.pop(inner, None)
            if span := self.held.pop(inner, None):
                span.end("cancelled")

    @staticmethod
    def _beneath(table: Iterable[str], key: str) -> list[str]:
        return [inner for inner in list(table) if inner.startswith(f"{key}/")]


def _interrupts(error: BaseException) -> Any:
    return error.args[0] if isinstance(error, GraphInterrupt) else ()


def _call_around(span: Span | None) -> Span | None:
    if span is None or span.type.name == "tool":
        return span
    return None if span.type.scope else span.nearest("tool")


def _key_of(span: Span) -> str:
    """Worked out from what a pause keeps of a span."""
    if span.type.scope:
        return str(span.notes.get(_KEY, ""))
    above = None if span.type.name == "tool" else span.nearest("tool")
    above = above or span.nearest("subagent") or span.nearest("interaction")
    key = _key_of(above) if above else ""
    if span.type.name == "tool":
        return tool_key(key, span.fields.get("name"), span.fields.get("call_id"))
    return part_key(key, span.type.name, span.fields.get("name"))

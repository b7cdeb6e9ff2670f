"""What a graph's run adds to the kit's: keys by which its questions and its subgraphs are found again.

LangGraph pauses by raising through everything that is running, and resumes by running it all again. So what the pause
passes through is held under a key that the second run will also arrive at. A key is a path: a run's key, then a tool
call, then that call's wait or a run within it. Checkpoints store these keys, so their form must not change.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from turntrace import Span
from turntrace_adapterkit import Run, ToolCall

from ._signals import signal_names

_KEY = "langgraph_run"  # in the notes of a run's span, which a pause keeps
_FRAMEWORKS_METADATA = ("langgraph_", "ls_", "lc_", "checkpoint_", "thread_id")


@dataclass
class Question:
    """What a wait is waiting for."""

    interrupt: Any = None  # None at a breakpoint
    index: int | None = None  # which of the interrupt's decisions
    id: str | None = None  # the interrupt's, once it has left its node: of several in one node, only the first does
    stand_in: bool = False  # its tool span stands for a node, and ends with the wait


class GraphRun(Run):
    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.key = str(span.notes.get(_KEY, ""))
        self.running: dict[Span, None] = {}
        """The tool calls and their parts that are under way."""
        self.called: set[str | None] = set()
        self._begun: Counter[str] = Counter()

    def take_key(self, key: str) -> None:
        self.key = key
        self.span.hand_down({}, **{_KEY: key})

    def key_for_subgraph(self, tool: Span | None, task: str) -> str:
        """For the run that begins now, in a task of this run and perhaps in one of its tools."""
        above = f"{self.key}/{tool.fields.get('call_id') or tool.fields.get('name')}" if tool else self.key
        place = f"{above}/{task}"
        self._begun[place] += 1
        return f"{place}#{self._begun[place]}"

    def waiting(self) -> list[tuple[ToolCall, Question]]:
        return [(call, call.question) for call in self.all_held() if call.question]

    def unasked(self, error: BaseException) -> list[Any]:
        """The interrupts in a pause that have no wait yet."""
        asked = {id(question.interrupt) for _, question in self.waiting()}
        return [one for one in interrupts_in(error) if id(one) not in asked]


def wait_key(call: ToolCall) -> str:
    return f"{cast(GraphRun, call.run).key}/{call.key}/tool.blocked_on_user"


def interrupts_in(error: BaseException) -> Any:
    return error.args[0] if "GraphInterrupt" in signal_names(error) else ()


def label(run: Run, *configs: Mapping[str, Any] | None) -> None:
    """Label the turn with the `run_name` and the app's own `metadata`. A later config wins."""
    workflow, metadata = None, {}
    for config in filter(None, configs):
        workflow = config.get("run_name") or workflow
        for key, value in (config.get("metadata") or {}).items():
            if not str(key).startswith(_FRAMEWORKS_METADATA):
                metadata[key] = value
    run.label(workflow, metadata)

"""Keeping a pause with the checkpoint at which a thread stopped.

It is a pending write of a task that does not exist. Every checkpointer stores those, and no state or history shows it.
"""

from collections.abc import Generator, Mapping
from typing import Any, TypedDict
from uuid import uuid4

import turntrace
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver

_CHANNEL = "__turntrace__"
# The calls to make on a checkpointer, each answered with its result: the same steps then serve sync and async runs.
type _Steps = Generator[tuple[Any, ...], Any]


class Pause(TypedDict):
    """What is saved. It has no content. Users' databases hold these, so only ever add to it."""

    token: str
    asked: dict[str, Any]  # for each wait's key: the interrupt's id, and which of its decisions is this wait's


class Thread:
    def __init__(self, graph: Any, config: Mapping[str, Any] | None) -> None:
        given: dict[str, Any] = {}
        for source in (graph.config, config):
            if source:
                given |= source.get("configurable") or {}
                given |= {"thread_id": source["thread_id"]} if "thread_id" in source else {}
        if "thread_id" not in given and (around := var_child_runnable_config.get()):
            given = {**around.get("configurable", {}), **given}
        self._address = given
        self._found: Pause | None = None
        self.id = None if given.get("thread_id") is None else str(given["thread_id"])
        self.task: str = (given.get("checkpoint_ns") or "").rpartition("|")[2]
        """For a graph that runs as part of another, the task that runs it. It is the same after a resume."""
        self.saver = None
        if self.id is not None and not self.task and graph.checkpointer is not False:
            savers = (*given.values(), graph.checkpointer)  # a server hands its checkpointer over in the config
            self.saver = next((saver for saver in savers if isinstance(saver, BaseCheckpointSaver)), None)

    def take(self) -> Pause | None:
        self._do(self._taking())
        return self._found

    async def atake(self) -> Pause | None:
        await self._ado(self._taking())
        return self._found

    def keep(self, pause: Pause) -> None:
        self._do(self._keeping(pause))

    async def akeep(self, pause: Pause) -> None:
        await self._ado(self._keeping(pause))

    def _taking(self) -> _Steps:
        saved = yield "get_tuple", self._config(self._address.get("checkpoint_id"))
        # `update_state` during the pause adds checkpoints.
        while saved and not _records(saved) and saved.metadata.get("source") == "update" and saved.parent_config:
            saved = yield "get_tuple", self._config(saved.parent_config["configurable"]["checkpoint_id"])
        if saved and (records := _records(saved)) and (last := max(records, key=lambda found: found["n"]))["token"]:
            self._found = last
            yield self._write(saved, {"token": None})  # a later replay from here is a turn of its own

    def _keeping(self, pause: Pause) -> _Steps:
        if saved := (yield "get_tuple", self._config(None)):
            yield self._write(saved, pause)

    def _config(self, checkpoint_id: str | None) -> dict[str, Any]:
        address = {"thread_id": self.id, "checkpoint_ns": "", "checkpoint_id": checkpoint_id}
        return {"configurable": {**self._address, **address}}

    def _write(self, saved: Any, record: Mapping[str, Any]) -> tuple[Any, ...]:
        numbered = {**record, "n": len(_records(saved))}  # checkpointers never overwrite, and return in any order
        return "put_writes", self._config(saved.checkpoint["id"]), [(_CHANNEL, numbered)], str(uuid4())

    def _do(self, steps: _Steps) -> None:
        try:
            result = None
            while self.saver is not None:
                method, *arguments = steps.send(result)
                result = getattr(self.saver, method)(*arguments)
        except Exception as error:
            _report(error)

    async def _ado(self, steps: _Steps) -> None:
        try:
            result = None
            while self.saver is not None:
                method, *arguments = steps.send(result)
                result = await getattr(self.saver, f"a{method}")(*arguments)
        except Exception as error:
            _report(error)


def _records(saved: Any) -> list[Any]:
    return [value for _, channel, value in saved.pending_writes or () if channel == _CHANNEL]


def _report(error: Exception) -> None:
    if not isinstance(error, StopIteration):
        turntrace.reraise_interruption(error)
        problem = f"the checkpointer failed with {type(error).__name__}, so a resumed run may show as a new turn"
        turntrace.warn_once("langgraph checkpointer", f"turntrace: {problem}")

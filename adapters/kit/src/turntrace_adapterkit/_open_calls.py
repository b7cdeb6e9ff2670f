"""The tool calls that models have asked for and that no request has answered yet."""

import os
import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple

# Nothing blocks while it is held, so greenlets cannot meet in it. A finalizer may enter it a second time.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class ToolRef(NamedTuple):
    """A tool call in an answer, or its result in a request. Some APIs leave out the id, and some the name."""

    id: str | None
    name: str | None
    failed: bool = False
    """The result says that it is an error."""

    @classmethod
    def of(cls, call_id: object, name: object, failed: bool = False) -> ToolRef:
        """From values that may be missing, empty or no text at all."""
        call_id = call_id if isinstance(call_id, str) else None
        name = name if isinstance(name, str) else None
        return cls(call_id or None, name or None, failed)


class OpenCalls[T]:
    """The calls of each waiting answer, found by id or by name in a time that does not grow with their number."""

    def __init__(self) -> None:
        self._calls: dict[T, Sequence[ToolRef]] = {}
        self._index: dict[Hashable, dict[T, None]] = {}

    def __len__(self) -> int:
        return len(self._calls)

    def __contains__(self, answer: T) -> bool:
        return answer in self._calls

    def add(self, answer: T, calls: Sequence[ToolRef]) -> None:
        with _lock:
            self._calls[answer] = calls
            for key in _keys(calls):
                self._index.setdefault(key, {})[answer] = None

    def remove(self, answer: T) -> bool:
        """True for just one of the threads that try."""
        with _lock:
            calls = self._calls.pop(answer, None)
            for key in _keys(calls or ()):
                del self._index[key][answer]
                if not self._index[key]:
                    del self._index[key]
            return calls is not None

    def oldest(self) -> T | None:
        with _lock:
            return next(iter(self._calls), None)

    def answered_by(self, results: Sequence[ToolRef]) -> list[T]:
        """Those whose calls a request ends with the results of, oldest first."""
        last = results[-1]
        with _lock:
            if found := list(self._index.get(last.id, ())):
                return [each for each in found if _agree(last, self._calls.get(each, ()))]
            # Names decide only where one side has no ids: two ids that differ belong to two calls.
            found = list(self._index.get((last.name, False), ()))
            if last.id is None:
                found += self._index.get((last.name, True), ())
            return [each for each in found if _end_with_names(results, self._calls.get(each, ()))]

    def asking_for(self, call: ToolRef) -> list[T]:
        """Those with a call of this id, or else of this name."""
        with _lock:
            if found := self._index.get(call.id):
                return list(found)
            return [*self._index.get((call.name, False), ()), *self._index.get((call.name, True), ())]


def _keys(calls: Sequence[ToolRef]) -> set[Hashable]:
    return {call.id for call in calls if call.id} | {(call.name, bool(call.id)) for call in calls if call.name}


def _agree(result: ToolRef, calls: Sequence[ToolRef]) -> bool:
    return any(call.id == result.id and result.name in (None, call.name) for call in calls)


def _end_with_names(results: Sequence[ToolRef], calls: Sequence[ToolRef]) -> bool:
    """Tools that ran together may answer in any order."""
    answered = [result.name or "" for result in results[-len(calls) :]]
    return sorted(answered) == sorted(call.name or "" for call in calls)

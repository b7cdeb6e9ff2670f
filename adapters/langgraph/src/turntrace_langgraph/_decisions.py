"""Reading a person's decision from the value that a run is resumed with."""

import re
from collections.abc import Mapping
from typing import Any

_VERDICT_KEYS = ("type", "action", "decision", "approved", "approve", "confirmed", "confirm")
_REFUSALS = {"n", "no", "false", "reject", "rejected", "deny", "denied", "decline", "declined", "cancel", "abort"}
_NOT_RUN = {"respond", "response", "ignore"}  # LangChain's types for an answer given in the tool's place


def answer_to(interrupt_id: str, resume: Any) -> Any:
    """A resume is one answer, or a map of answers by interrupt. None leaves the interrupt unanswered."""
    is_map = isinstance(resume, dict) and all(re.fullmatch("[0-9a-f]{32}", str(key)) for key in resume)
    return resume.get(interrupt_id) if is_map else resume


def is_refusal(answer: Any, index: int | None = None) -> bool:
    """`index` picks one of several decisions. An `interrupt()` takes any value, so only a plain no is a refusal."""
    if isinstance(answer, Mapping):
        answer = answer.get("decisions", answer)
    if isinstance(answer, list | tuple) and (index or 0) < len(answer):
        answer = answer[index or 0]
    if isinstance(answer, Mapping):
        if isinstance(kind := answer.get("type"), str) and kind in _NOT_RUN:
            return True
        return any(_is_no(answer.get(key)) for key in _VERDICT_KEYS)
    return _is_no(answer)


def _is_no(value: Any) -> bool:
    return value is False or (isinstance(value, str) and value.strip(" .!\r\n").lower() in _REFUSALS)

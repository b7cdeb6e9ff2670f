"""A subagent's model calls, from the transcript that Claude Code names when the subagent ends.

Its messages to the SDK leave out a subagent's last call, and give no count of output tokens for the others.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import turntrace

_BEFORE_A_CALL = ("user", "api-request")  # other entries may be written together with its answer


@dataclass
class PastCall:
    """A model call that is known only once it is over. Times are Unix nanoseconds."""

    start: int
    end: int
    message: dict[str, Any]
    """Its id, model, usage and stop reason, as the Messages API has them."""


def without_content(message: dict[str, Any]) -> dict[str, Any]:
    return {key: message.get(key) for key in ("id", "model", "usage", "stop_reason")}


def read_calls(path: object) -> dict[str, PastCall]:
    """By message id. Empty if Claude Code keeps no transcript, or keeps it on another machine."""
    calls: dict[str, PastCall] = {}
    asked_at = 0
    try:
        with open(str(path), "rb") as lines:
            for entry in map(json.loads, lines):
                if not (timestamp := entry.get("timestamp")):
                    continue
                at = int(datetime.fromisoformat(timestamp).timestamp() * 1e9)
                if entry.get("type") in _BEFORE_A_CALL:
                    asked_at = at
                elif entry.get("type") == "assistant":  # one entry for each block
                    message = without_content(entry["message"])
                    call = calls.setdefault(message["id"], PastCall(asked_at or at, at, message))
                    call.end, call.message = at, message
    except (OSError, ValueError) as error:  # the last line may be half written
        turntrace.reraise_interruption(error)
    return calls

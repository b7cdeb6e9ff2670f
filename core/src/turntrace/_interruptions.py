"""Telling the agent's own time-outs from failures of tracing code.

A signal handler runs between any two instructions of the main thread, so the `TimeoutError` of a job queue's time limit
can surface in the middle of our code. It belongs to the agent, and no `except Exception` of ours may keep it.
"""

import dis
import inspect
from itertools import pairwise
from types import FrameType, TracebackType

_RAISE_INSTRUCTIONS = (dis.opmap["RAISE_VARARGS"], dis.opmap["RERAISE"])
_RAISED_BARE_BY_PYTHON = (StopIteration, StopAsyncIteration, MemoryError)


def reraise_interruption(error: BaseException) -> None:
    """Raise `error` again if it interrupted the code that caught it, and did not come from that code."""
    if not isinstance(error, Exception):
        raise error
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    if any(_is_signal_handler(inner.tb_frame, outer.tb_frame) for outer, inner in pairwise(entries)):
        raise error
    if entries and _was_sent_by_another_thread(error, entries[-1]):
        raise error


def _is_signal_handler(frame: FrameType, caller: FrameType) -> bool:
    """Python calls a handler with the signal's number and the very frame that it interrupted."""
    names, rest, _, variables = inspect.getargvalues(frame)
    arguments = [variables.get(name) for name in names]
    if rest and isinstance(variables.get(rest), tuple):
        arguments += variables[rest]
    return any(isinstance(number, int) and given is caller for number, given in pairwise(arguments))


def _was_sent_by_another_thread(error: Exception, last: TracebackType) -> bool:
    """Time limits for threads send just a class, so the exception has no arguments and no `raise` made it."""
    if error.args or isinstance(error, _RAISED_BARE_BY_PYTHON):
        return False
    return last.tb_frame.f_code.co_code[last.tb_lasti] not in _RAISE_INSTRUCTIONS

"""`configure()` arranges a flush for each way to exit, but cannot if it comes late.

That is after a fork, in an exit handler, or while a server has borrowed SIGTERM.
"""

import atexit
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

_pid_at_start = os.getpid()
_still_to_run: list[Callable[[], None]] = []


def watch() -> None:
    """Call as the process starts, so that our exit handler runs after all of the app's."""
    atexit.register(_run_what_is_left)


def flush_with(shutdown: Callable[[], None]) -> None:
    """Call after `configure()`."""
    # Python ignores a handler that is registered during the exit: this one, and so that of `configure()` too.
    _still_to_run.append(shutdown)
    atexit.register(_still_to_run.clear)
    _call_before_raised_sigterm(shutdown)
    if os.getpid() != _pid_at_start:
        _call_before_os_exit(shutdown)


def _run_what_is_left() -> None:
    for shutdown in _still_to_run:
        shutdown()


def _call_before_os_exit(shutdown: Callable[[], None]) -> None:
    """That is the usual end of a forked child."""
    real_exit = os._exit

    def flush_and_exit(status: int) -> NoReturn:
        try:
            shutdown()
        finally:
            real_exit(status)

    os._exit = flush_and_exit


def _call_before_raised_sigterm(shutdown: Callable[[], None]) -> None:
    """uvicorn imports the app under its own handler. Once it has stopped, it restores the default and dies by that."""
    import signal

    real_raise = signal.raise_signal

    def flush_and_raise(signalnum: int, /) -> None:
        if signalnum == signal.SIGTERM and signal.getsignal(signalnum) is signal.SIG_DFL:
            shutdown()
        real_raise(signalnum)

    signal.raise_signal = flush_and_raise

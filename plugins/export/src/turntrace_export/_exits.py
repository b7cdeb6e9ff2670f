"""The ends of a process that skip `atexit`: a multiprocessing worker's, `os._exit`, and SIGTERM."""

import os
import sys
from functools import cache, wraps
from typing import NoReturn
lazy from multiprocessing import parent_process, util

import turntrace
from turntrace import Config

from . import _running, _sigterm

_worker_pid = 0


def watch(config: Config) -> None:
    _watch_once()
    _watch_worker()
    _sigterm.install(config)
    arm_unless_the_first_span_will()


def arm_unless_the_first_span_will() -> None:
    """We do not hear of the spans of a provider that we neither built nor record."""
    providers = _running.providers
    if not providers or not providers.hears_of_spans or providers.output.is_running:
        _sigterm.arm()


@cache
def _watch_once() -> None:
    _flush_before_os_exit()
    if sys.platform != "win32":
        os.register_at_fork(
            before=_sigterm.before_fork, after_in_parent=_sigterm.after_fork_in_parent, after_in_child=_after_fork
        )


def _flush_before_os_exit() -> None:
    """That is the usual end of a forked child, and this process may be one that was forked before tracing began."""
    original = os._exit

    @wraps(original)
    def flush_and_exit(status: int) -> NoReturn:
        try:
            _sigterm.on_another_thread(turntrace.shutdown)
        finally:
            original(status)

    os._exit = flush_and_exit


def _watch_worker(_: object = None) -> None:
    global _worker_pid
    if "multiprocessing.util" in sys.modules:
        if parent_process() is None:
            util.register_after_fork(_watch_worker, _watch_worker)  # this may be a worker that is still starting
        elif _worker_pid != os.getpid():
            _worker_pid = os.getpid()
            util.Finalize(None, turntrace.shutdown, exitpriority=-100)


def _after_fork() -> None:
    _sigterm.after_fork_in_child()
    arm_unless_the_first_span_will()

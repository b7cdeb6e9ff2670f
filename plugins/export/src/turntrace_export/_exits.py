"""The ends of a process that skip `atexit`: a multiprocessing worker's, a forked child's, and SIGTERM."""

import os
import sys
from typing import NoReturn

import turntrace
from turntrace import Config

from . import _running, _sigterm

_real_exit = os._exit
_is_watching = False
_worker_pid = 0


def watch(config: Config) -> None:
    global _is_watching
    _sigterm.install(config)
    _arm_unless_the_first_span_will()
    _watch_worker()
    if not _is_watching and sys.platform != "win32":
        os.register_at_fork(
            before=_sigterm.before_fork, after_in_parent=_sigterm.after_fork_in_parent, after_in_child=_after_fork
        )
    _is_watching = True


def _arm_unless_the_first_span_will() -> None:
    """We do not hear of the spans of a provider that we neither built nor record."""
    providers = _running.providers
    if not providers or not providers.hears_of_spans or providers.output.is_running:
        _sigterm.arm()


def _watch_worker(_: object = None) -> None:
    global _worker_pid
    if "multiprocessing.util" in sys.modules:
        from multiprocessing import parent_process, util

        if parent_process() is None:
            util.register_after_fork(_watch_worker, _watch_worker)  # this may be a worker that is still starting
        elif _worker_pid != os.getpid():
            _worker_pid = os.getpid()
            util.Finalize(None, turntrace.shutdown, exitpriority=-100)


def _after_fork() -> None:
    os._exit = _flush_and_exit
    _watch_worker()
    _sigterm.after_fork_in_child()
    _arm_unless_the_first_span_will()


def _flush_and_exit(status: int) -> NoReturn:
    """`os._exit` is the usual end of a forked child, not a crash."""
    try:
        if _worker_pid != os.getpid():
            _sigterm.on_another_thread(turntrace.shutdown)
    finally:
        _real_exit(status)

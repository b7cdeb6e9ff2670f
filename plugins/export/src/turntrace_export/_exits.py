"""The ends of a process that skip `atexit`: SIGTERM, a multiprocessing worker's, a forked child's."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

import turntrace

_WORK_SECONDS = 2.6
_WAY_OUT_SECONDS = 0.25
_NEVER_CALL_THE_AGENT = ("opentelemetry.sdk.", "turntrace_export.", "turntrace._spans._base", "turntrace._runtime.")
_watching = False
_worker_pid = 0


def watch() -> None:
    global _watching
    # The first process of a container ignores a SIGTERM that it does not handle.
    is_ours_to_handle = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and os.getpid() != 1
    if is_ours_to_handle and threading.current_thread() is threading.main_thread():
        with suppress(ValueError):  # not the main interpreter
            signal.signal(signal.SIGTERM, _on_sigterm)
    _watch_worker()
    if not _watching and sys.platform != "win32":
        os.register_at_fork(before=_hold_sigterm, after_in_parent=_release_sigterm, after_in_child=_after_fork)
    _watching = True


class _OnSigterm:
    """Ends what is open, flushes, and dies by the same signal."""

    def __init__(self) -> None:
        self._dying = _thread.allocate_lock()

    def __eq__(self, other: object) -> bool:
        # Code that asks whether anyone handles SIGTERM gets the answer that it would get without us.
        return other is self or other is signal.SIG_DFL

    __hash__ = object.__hash__

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not _is_installed():
            return  # the application's handler is calling the one before it, and decides for itself
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second signal ends the process at once
        if not _is_tracing(frame):
            self._die()
        # This thread may hold a span's lock. It runs on just until it would enter the agent's code again.
        _thread.start_new_thread(self._die_soon, ())
        sys.setprofile(self._watch_the_way_out)

    def _watch_the_way_out(self, frame: FrameType, event: str, _: object) -> None:
        if (event == "call" and not _is_tracing(frame)) or (event == "return" and not _is_tracing(frame.f_back)):
            self._die()

    def _die_soon(self) -> None:
        threading.Event().wait(_WAY_OUT_SECONDS)
        self._die()

    def _die(self) -> None:
        with self._dying:
            try:
                _on_another_thread(turntrace.shutdown)
            finally:
                os.kill(os.getpid(), signal.SIGTERM)
                threading.Event().wait(1)  # the signal may be on its way to another thread


_on_sigterm = _OnSigterm()


def _is_installed() -> bool:
    return signal.getsignal(signal.SIGTERM) is _on_sigterm


def _is_tracing(frame: FrameType | None) -> bool:
    """Whether this frame is tracing code, or lies beneath tracing code that never calls the agent."""
    modules: tuple[str, ...] = ("opentelemetry.", "turntrace.", "turntrace_export.")
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(modules):
            return True
        frame, modules = frame.f_back, _NEVER_CALL_THE_AGENT
    return False


def _on_another_thread(work: Callable[[], None]) -> None:
    """No plugin may run inside a signal handler, and none may hold up the exit."""
    done = _thread.allocate_lock()
    done.acquire()

    def run() -> None:
        try:
            work()
        finally:
            done.release()

    with suppress(RuntimeError):  # the interpreter is exiting, and does the work itself
        _thread.start_new_thread(run, ())  # `threading` takes locks that the interrupted thread may hold
        done.acquire(timeout=_WORK_SECONDS)


def _watch_worker(_: object = None) -> None:
    global _worker_pid
    if "multiprocessing.util" in sys.modules:
        from multiprocessing import parent_process, util

        if parent_process() is None:
            util.register_after_fork(_on_sigterm, _watch_worker)  # this may be a worker that is still starting
        elif _worker_pid != os.getpid():
            _worker_pid = os.getpid()
            util.Finalize(None, turntrace.shutdown, exitpriority=-100)


if sys.platform != "win32":
    _held = threading.local()
    _real_exit = os._exit

    def _hold_sigterm() -> None:
        # Python forgets a signal that reaches a child before it is set up, so `terminate()` would do nothing.
        if _is_installed():
            _held.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _release_sigterm() -> None:
        if (mask := vars(_held).pop("mask", None)) is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _after_fork() -> None:
        os._exit = _flush_and_exit
        _watch_worker()
        _release_sigterm()

    def _flush_and_exit(status: int) -> NoReturn:
        """`os._exit` is the usual end of a forked child, not a crash."""
        try:
            if _worker_pid != os.getpid():
                _on_another_thread(turntrace.shutdown)
        finally:
            _real_exit(status)

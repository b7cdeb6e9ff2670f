"""SIGTERM, where the application has no handler: keep the spans, and then let happen what would have happened.

Our Python handler stops the main thread, so that no more of the agent runs. But Python calls it only between two
instructions, and a thread that is just entering a long `sleep` or a native call gets to none. So a watcher thread
does the work if the main thread does not. It hears of the signal from `faulthandler`, which writes to a pipe in C.
"""

import faulthandler
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any

import turntrace
from turntrace import Config, Wakeup, start_native_thread

from ._threads import Lock, sleep, thread_id

_WORK_SECONDS = 2.6
_WAY_OUT_SECONDS = 0.25
_TRACING = ("opentelemetry.", "turntrace.", "turntrace_export.")
_NEVER_CALL_THE_AGENT = ("opentelemetry.sdk.", "turntrace_export.", "turntrace._spans._base", "turntrace._runtime.")
_SIG_DFL = 0


class _Handler:
    def __init__(self) -> None:
        self.config: Config | None = None
        self.dying = Lock()

    def __eq__(self, other: object) -> bool:
        # Code that asks whether anyone handles SIGTERM gets the answer that it would get without us.
        return other is self or other is signal.SIG_DFL

    __hash__ = object.__hash__

    @property
    def is_installed(self) -> bool:
        return signal.getsignal(signal.SIGTERM) is self

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not self.is_installed:
            return  # the application's handler is calling the one before it, and decides for itself
        if _is_first_process():
            return  # it would have ignored the signal; the watcher keeps its spans
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second signal ends the process at once
        if not _is_tracing(frame):
            self.die()
        # This thread may hold a span's lock. It runs on just until it would enter the agent's code again.
        start_native_thread(self.die_soon)
        sys.setprofile(self._watch_the_way_out)

    def _watch_the_way_out(self, frame: FrameType, event: str, _: object) -> None:
        if (event == "call" and not _is_tracing(frame)) or (event == "return" and not _is_tracing(frame.f_back)):
            self.die()

    def die_soon(self) -> None:
        sleep(_WAY_OUT_SECONDS)
        self.die()

    def die(self) -> None:
        with self.dying:
            try:
                on_another_thread(turntrace.shutdown)
            finally:
                _set_handler_in_c(_SIG_DFL)
                os.kill(os.getpid(), signal.SIGTERM)
                sleep(1)  # the signal may be on its way to another thread


class _Watcher:
    """Until it is armed, a process has no spans to keep. Its SIGTERM is left to the system, and no thread runs."""

    def __init__(self) -> None:
        self._pipe: tuple[int, int] | None = None
        self._pythons_handler: int | None = None

    def disarm(self) -> None:
        if sys.platform != "win32":
            faulthandler.unregister(signal.SIGTERM)
            self._pythons_handler = _set_handler_in_c(_SIG_DFL) or self._pythons_handler

    def arm(self) -> None:
        """Any thread may call this."""
        if sys.platform == "win32" or not _handler.is_installed or not self._pythons_handler:
            return
        pythons, self._pythons_handler = self._pythons_handler, None
        if _handler_in_c() not in (None, pythons):
            return  # native code, such as an event loop, has taken the signal since, unknown to Python
        _set_handler_in_c(pythons)
        with suppress(OSError, RuntimeError):  # out of file descriptors
            if not self._pipe:
                self._pipe = os.pipe()
                os.set_blocking(self._pipe[1], False)
                start_native_thread(self._watch)
            faulthandler.register(signal.SIGTERM, self._pipe[1], all_threads=False, chain=True)

    def after_fork(self) -> None:
        if _handler.is_installed:
            self.disarm()
        for end in self._pipe or ():
            with suppress(OSError):
                os.close(end)
        self._pipe = None

    def _watch(self) -> None:
        assert self._pipe
        with suppress(OSError), open(self._pipe[0], "rb", buffering=0, closefd=False) as pipe:
            while pipe.read(2**16):
                if not _is_first_process():
                    _handler.die_soon()
                elif _handler.config:
                    # SIGKILL may follow at any moment. If it does not, the spans that are swept now go on.
                    _handler.config.sweep_open_spans()
                    turntrace.flush()
        # The application has closed all descriptors, and their numbers may be given to its own files.
        self._pipe = None
        if _handler.is_installed and sys.platform != "win32":
            faulthandler.unregister(signal.SIGTERM)


_handler, _watcher = _Handler(), _Watcher()
arm = _watcher.arm
_masks: dict[int, Any] = {}


def install(config: Config) -> None:
    """Handle SIGTERM from the moment that `arm` is called, unless the application handles or ignores it."""
    _handler.config = config
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and not _handler_in_c():
        with suppress(ValueError):  # not the main thread
            signal.signal(signal.SIGTERM, _handler)
            _watcher.disarm()


def on_another_thread(work: Callable[[], None]) -> None:
    """No plugin may run inside a signal handler, and none may hold up the exit."""
    done = Wakeup()

    def run() -> None:
        try:
            work()
        finally:
            done.set()

    if start_native_thread(run):  # otherwise the interpreter is exiting, and does the work itself
        done.wait(_WORK_SECONDS)


def before_fork() -> None:
    # Python forgets a signal that reaches a child before it is set up, so `terminate()` would do nothing.
    if sys.platform != "win32" and _handler.is_installed:
        _masks[thread_id()] = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def after_fork_in_parent() -> None:
    if sys.platform != "win32" and (mask := _masks.pop(thread_id(), None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def after_fork_in_child() -> None:
    _handler.dying = Lock()
    _watcher.after_fork()
    after_fork_in_parent()


def _is_first_process() -> bool:
    """Process 1, as in a container, ignores a SIGTERM that it does not handle."""
    return os.getpid() == 1


def _is_tracing(frame: FrameType | None) -> bool:
    """Whether this frame is tracing code, or lies beneath tracing code that never calls the agent."""
    modules: tuple[str, ...] = _TRACING
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(modules):
            return True
        frame, modules = frame.f_back, _NEVER_CALL_THE_AGENT
    return False


def _handler_in_c() -> int | None:
    """The address of what the system calls, or None for the default. Python knows only what it has set itself."""
    return None if sys.platform == "win32" else _c_function("PyOS_getsig", 1)(signal.SIGTERM)


def _set_handler_in_c(address: int) -> int | None:
    """Return the one before. Unlike `signal.signal`, this works on any thread."""
    return None if sys.platform == "win32" else _c_function("PyOS_setsig", 2)(signal.SIGTERM, address)


@cache
def _c_function(name: str, arguments: int) -> Callable[..., int | None]:
    import ctypes

    types = (ctypes.c_int, ctypes.c_void_p)[:arguments]
    return ctypes.PYFUNCTYPE(ctypes.c_void_p, *types)((name, ctypes.pythonapi))

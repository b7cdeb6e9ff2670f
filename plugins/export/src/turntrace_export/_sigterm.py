"""SIGTERM, where the application has no handler: keep the spans, and then let happen what would have happened.

Our Python handler stops the main thread, so that no more of the agent runs. But Python calls it only between two
instructions, and a thread that is just entering a long `sleep` or a native call gets to none. So a watcher thread
does the work if the main thread does not. It hears of the signal from `faulthandler`, which writes to a pipe in C.

Only the main thread may set a Python handler. If tracing began on another, the watcher stops the main thread.
"""

import faulthandler
import inspect
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import FrameType
from typing import Any

import turntrace
from turntrace import Config, Wakeup, start_native_thread

from . import _c_api
from ._threads import Lock, sleep, thread_id

_WORK_SECONDS = 2.6
_WAY_OUT_SECONDS = 0.25
_TRACING = ("opentelemetry.", "turntrace.", "turntrace_export.")
_NEVER_CALL_THE_AGENT = ("opentelemetry.sdk.", "turntrace_export.", "turntrace._spans._base", "turntrace._runtime.")
_set_handler = signal.signal


class _Handler:
    """There is a new one each time that the application gives the signal up, so that one it has kept does nothing."""

    def __eq__(self, other: object) -> bool:
        # Code that asks whether anyone handles SIGTERM gets the answer that it would get without us.
        return other is self or other is signal.SIG_DFL

    __hash__ = object.__hash__

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if signal.getsignal(signal.SIGTERM) is not self:
            return  # the application's handler is calling the one before it, and decides for itself
        if not _is_first_process():  # that would have ignored the signal; the watcher keeps its spans
            _stop_the_agent(frame)


def _stop_the_agent(frame: FrameType | None) -> None:
    """Call on the main thread, with the frame that was interrupted."""
    _set_handler(signal.SIGTERM, signal.SIG_DFL)  # a second signal ends the process at once
    if not _is_tracing(frame):
        _die()
    # This thread may hold a span's lock. It runs on just until it would enter the agent's code again.
    start_native_thread(_die_soon)
    sys.setprofile(_watch_the_way_out)


def _stop_the_caller(_: object) -> int:
    here = inspect.currentframe()
    _stop_the_agent(here.f_back if here else None)
    return 0


def _watch_the_way_out(frame: FrameType, event: str, _: object) -> None:
    if (event == "call" and not _is_tracing(frame)) or (event == "return" and not _is_tracing(frame.f_back)):
        _die()


def _die_soon() -> None:
    sleep(_WAY_OUT_SECONDS)
    _die()


def _die() -> None:
    with _dying:
        try:
            on_another_thread(turntrace.shutdown)
        finally:
            _c_api.set_handler(_c_api.DEFAULT)
            os.kill(os.getpid(), signal.SIGTERM)
            sleep(1)  # the signal may be on its way to another thread


class _Watcher:
    """Until it is armed, a process has no spans to keep. Its SIGTERM is left to the system, and no thread runs."""

    def __init__(self) -> None:
        self.config: Config | None = None
        self._is_armed = self._has_handler = False
        self._pipe: tuple[int, int] | None = None
        self._pythons_handler: int | None = None  # the C function through which Python calls its handlers

    def take_over(self) -> None:
        """Handle SIGTERM from now on, or from `arm`. Call it only while the application does not."""
        self._stop_listening()
        with suppress(ValueError):  # not the main thread
            _set_handler(signal.SIGTERM, signal.getsignal(signal.SIGTERM) if _is_installed() else _Handler())
            self._pythons_handler = _c_api.handler()
        if self._is_armed:
            self._listen()
        else:
            _c_api.set_handler(_c_api.DEFAULT)

    def arm(self) -> None:
        """Any thread may call this."""
        if self._is_armed or self.config is None:
            return
        self._is_armed = True
        # Native code, such as an event loop, may have taken the signal unknown to Python.
        if _is_unhandled() and _c_api.handler() in (None, self._pythons_handler):
            self._listen()

    def after_fork(self) -> None:
        self._is_armed = False
        if _is_installed() or (self._pipe and _is_unhandled()):
            self.take_over()
        for end in self._pipe or ():
            with suppress(OSError):
                os.close(end)
        self._pipe = None

    def _listen(self) -> None:
        if sys.platform == "win32":
            return
        self._has_handler = _is_installed()
        if self._has_handler and self._pythons_handler:
            _c_api.set_handler(self._pythons_handler)
        with suppress(OSError, RuntimeError):  # out of file descriptors
            if not self._pipe:
                self._pipe = os.pipe()
                os.set_blocking(self._pipe[1], False)
                if not start_native_thread(self._watch):
                    self._pipe = None
                    return
            faulthandler.register(signal.SIGTERM, self._pipe[1], all_threads=False, chain=self._has_handler)

    def _stop_listening(self) -> None:
        if sys.platform != "win32":
            faulthandler.unregister(signal.SIGTERM)

    def _watch(self) -> None:
        assert self._pipe
        with suppress(OSError), open(self._pipe[0], "rb", buffering=0, closefd=False) as pipe:
            while pipe.read(2**16):
                if not _is_first_process():
                    if not self._has_handler:
                        _c_api.call_on_main_thread(_stop_the_caller)
                    _die_soon()
                elif self.config:
                    # SIGKILL may follow at any moment. If it does not, the spans that are swept now go on.
                    self.config.sweep_open_spans()
                    turntrace.flush()
        # The application has closed all descriptors, and their numbers may be given to its own files.
        self._pipe = None
        if _is_unhandled():
            self._stop_listening()


_watcher, _dying = _Watcher(), Lock()
arm = _watcher.arm
_masks: dict[int, Any] = {}


def install(config: Config) -> None:
    """Handle SIGTERM from the moment that `arm` is called, whenever the application neither handles nor ignores it."""
    if not _c_api.handler() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        _watcher.take_over()
    if _watcher.config is None:
        _follow_handlers()
    _watcher.config = config


def _follow_handlers() -> None:
    """Take SIGTERM back when the application gives it up.

    A server such as uvicorn has a handler while it runs. Then it restores the default, and raises the signal again.
    """
    original = signal.signal

    @wraps(original)
    def set_handler(signalnum: int, handler: Any) -> Any:
        before = original(signalnum, handler)
        if signalnum == signal.SIGTERM and _is_unhandled():
            _watcher.take_over()
        return before

    signal.signal = set_handler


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
    if sys.platform != "win32" and _is_unhandled():
        _masks[thread_id()] = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def after_fork_in_parent() -> None:
    if sys.platform != "win32" and (mask := _masks.pop(thread_id(), None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def after_fork_in_child() -> None:
    global _dying
    _dying = Lock()
    _watcher.after_fork()
    after_fork_in_parent()


def _is_installed() -> bool:
    return isinstance(signal.getsignal(signal.SIGTERM), _Handler)


def _is_unhandled() -> bool:
    """Whether the application has no handler in Python, and does not ignore the signal."""
    return _is_installed() or signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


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

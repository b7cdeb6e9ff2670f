"""What handling SIGTERM needs of Python's stable C API. Unlike the module `signal`, it works on any thread."""

import signal
import sys
from collections.abc import Callable
from functools import cache
from typing import Any
lazy import ctypes  # so that a Python that was built without it still records

DEFAULT = 0


def handler() -> int | None:
    """The address of what the system calls, or None for the default. Python knows only what it has set itself."""
    if sys.platform == "win32":
        return None
    address: int | None = _function("PyOS_getsig", ctypes.c_void_p, ctypes.c_int)(signal.SIGTERM)
    return address


def set_handler(address: int) -> None:
    if sys.platform != "win32":
        _function("PyOS_setsig", ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(signal.SIGTERM, address)


def call_on_main_thread(callback: Callable[[object], int]) -> None:
    """Python calls it between two instructions, as it does a signal handler. It must return 0."""
    _function("Py_AddPendingCall", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(_pointer_to(callback), None)


@cache  # which also keeps the pointer alive
def _pointer_to(callback: Callable[[object], int]) -> object:
    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(callback)


@cache
def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))

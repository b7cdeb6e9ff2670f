"""Importing on a background thread. What sending needs takes longer to import than all of `configure()`."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._threads import RLock, thread_id

_lock = RLock()
if hasattr(os, "register_at_fork"):  # a child would wait for ever on an import that another thread had begun
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def import_late(name: str) -> Any:
    with importing():
        return importlib.import_module(name, __package__)


@contextmanager
def importing() -> Iterator[None]:
    """What this block imports is whole when it ends, and no fork comes between."""
    with _lock:
        if sys.get_lazy_imports() != "all":
            yield
            return
        # Protobuf's generated modules fail if their own imports are lazy. Other threads' imports stay as they were.
        usual, this_thread = sys.get_lazy_imports_filter(), thread_id()
        sys.set_lazy_imports_filter(lambda *details: thread_id() != this_thread and (not usual or usual(*details)))
        try:
            yield
        finally:
            sys.set_lazy_imports_filter(usual)

"""Threads and locks of the operating system, whatever gevent or eventlet has patched.

Background work must not become a greenlet: it would stall while the agent computes, and block the agent while it waits.
"""

import importlib.util
from importlib.machinery import BuiltinImporter, ModuleSpec
from typing import Any

# A second copy of Python's `_thread` module. It is not in `sys.modules`, so no patch reaches it.
native_threads: Any = importlib.util.module_from_spec(ModuleSpec("_thread", BuiltinImporter))  # type: ignore[arg-type]
BuiltinImporter.exec_module(native_threads)

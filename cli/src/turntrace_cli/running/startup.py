"""Turns tracing on in a process of a run, right after it first imports something that can be traced.

Most processes never do, so until then this imports nothing that takes time to load.
"""

import atexit
import os
import sys
lazy from collections.abc import Callable
lazy from importlib.machinery import ModuleSpec
lazy from types import ModuleType
lazy from typing import Any

lazy import turntrace
lazy from turntrace_export import sdk_providers

from . import channel
lazy from . import project, quiet

_SDK = "opentelemetry.sdk.trace"
_SETTINGS = ("OTEL_", "TURNTRACE_", "_TURNTRACE_")
# What the app sets later is meant for others: CrewAI's users silence its telemetry with OTEL_SDK_DISABLED.
_variables_at_start: dict[str, str] = {}
_still_to_run: list[Callable[[], None]] = []


def begin() -> None:
    if _variables_at_start:  # a virtual environment reads its start-up files twice
        return
    _variables_at_start.update((name, value) for name, value in os.environ.items() if name.startswith(_SETTINGS))
    channel.write(channel.STARTED)
    names = os.environ.get(channel.IMPORTS, "").split()
    sys.meta_path = _Finders([_ImportWatcher(names), *sys.meta_path])
    atexit.register(_shut_down_if_late)  # the first to register runs last


class _Finders(list["Any"]):  # in quotes, or `typing` would be imported
    """Keeps the watcher first. pytest puts a finder there that loads whole packages itself, turntrace among them."""

    def insert(self, index: Any, finder: Any) -> None:
        super().insert(index or 1, finder)


class _ImportWatcher:
    """Finds no module itself. It waits for the outermost watched import, so that no adapter meets half a library."""

    def __init__(self, names: list[str]) -> None:
        self._names = set(names)
        self._imports_under_way: list[str] = []
        self._is_tracing = False

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == "sitecustomize" and channel.AT_ONCE in self._names:  # Python asks once `sys.path` is complete
            self._start_tracing()
        if not self._is_watched(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                if hasattr(spec.loader, "exec_module") and not _is_beside_the_program(spec):
                    spec.loader = _WatchedLoader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def execute(self, loader: Any, module: ModuleType) -> None:
        name = module.__name__
        self._imports_under_way.append(name)
        try:
            loader.exec_module(module)
            if name == _SDK:  # now, before the importing library makes a provider of its own
                sdk_providers.watch()
        finally:
            self._imports_under_way.remove(name)
        if not self._imports_under_way and not _is_turntrace_half_imported():
            self._start_tracing()

    def _start_tracing(self) -> None:
        if not self._is_tracing:
            self._is_tracing = True
            _configure()

    def _is_watched(self, name: str) -> bool:
        if self._is_tracing:
            return False
        return name in self._names or name == "turntrace" or name.startswith("opentelemetry.")


class _WatchedLoader:
    def __init__(self, loader: Any, watcher: _ImportWatcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._watcher.execute(self._loader, module)


def _is_beside_the_program(spec: ModuleSpec) -> bool:
    """An app may have an `agents.py` of its own, and do all its work while that is being imported."""
    if not spec.origin or not sys.path:
        return False
    folder = os.path.dirname(spec.origin)
    if spec.submodule_search_locations is not None:
        folder = os.path.dirname(folder)
    return folder == os.path.abspath(sys.path[0]) and not folder.endswith("-packages")


def _is_turntrace_half_imported() -> bool:
    """It can be, unseen by the watcher, in an app that has replaced `sys.meta_path`."""
    return "turntrace" in sys.modules and not hasattr(sys.modules["turntrace"], "__all__")


def _shut_down_if_late() -> None:
    for shutdown in _still_to_run:
        shutdown()


def _configure() -> None:
    # A worker's `__main__` has no file while it starts, and nor has that of `-m` while its package is imported.
    script = getattr(sys.modules["__main__"], "__file__", None)
    if not (script and os.path.isfile(script)):
        script = _variables_at_start.get(channel.PROGRAM)
    try:
        with project.variables(_SETTINGS, _variables_at_start), project.main_file(script):
            quiet.keep_descendants_quiet()
            turntrace.configure(global_providers=False)
        # In an exit handler, Python ignores a new one: this one, and so that of `configure()` too.
        _still_to_run.append(turntrace.shutdown)
        atexit.register(_still_to_run.clear)
    except ValueError as error:
        turntrace.warn_once("run", f"{error}; this process runs untraced")
    except Exception as error:
        turntrace.report_failure("`turntrace run`", error)

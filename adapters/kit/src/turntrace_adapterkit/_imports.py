"""Running a function once a module has been imported, and importing an adapter's own modules in full.

wrapt has such hooks too, but importing it would make every `configure()` a third slower, even with no framework in use.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import LazyImportType, ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[Any], object]]] = {}


def when_imported(name: str, function: Callable[[Any], object]) -> None:
    """Call `function(module)` now if the module has been imported, or else right after it is."""
    if module := sys.modules.get(name):
        function(module)
        return
    _waiting.setdefault(name, []).append(function)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


@contextmanager
def importing_eagerly(member: str) -> Iterator[None]:
    """Resolve the lazy imports of the modules that this block loads from the package that `member` belongs to.

    Under `-X lazy_imports=all`, an adapter would otherwise first look up the library's names in one of the app's calls,
    where a missing one raises, or in the middle of the import that defines them.
    """
    prefix, seen = member.partition(".")[0] + ".", set(sys.modules)
    yield
    while loaded := [name for name in list(sys.modules) if name.startswith(prefix) and name not in seen]:
        seen.update(loaded)
        for module in map(sys.modules.__getitem__, loaded):
            for name, value in list(vars(module).items()):
                if type(value) is LazyImportType:
                    getattr(module, name)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if name in _waiting else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(name, spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name, self._loader = name, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for function in _waiting.pop(self._name, ()):
            function(module)


_FINDER = _Finder()

"""Attaching to a library once the app has imported it, and never letting that reach the app."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import turntrace

from ._imports import when_imported

P = ParamSpec("P")
T = TypeVar("T")


class Adapter:
    """Call `configure` from `turntrace_configure`. `install` then runs once, when `module` has been imported."""

    def __init__(
        self, name: str, *, module: str, distribution: str, versions: str, install: Callable[[], None]
    ) -> None:
        self.name = name
        self._module, self._distribution, self._versions, self._install = module, distribution, versions, install
        self._config: turntrace.Config | None = None
        self._installed = False

    @property
    def on(self) -> bool:
        """What was installed stays, so each wrapper asks this first. A later `configure()` may switch us off."""
        return self._installed and self._config is not None and self._config.in_force

    @property
    def config(self) -> turntrace.Config:
        """The latest configuration that had this adapter on."""
        assert self._config, "the adapter has not been configured"
        return self._config

    def configure(self, config: turntrace.Config) -> None:
        first, self._config = self._config is None, config
        if first:
            when_imported(self._module, self._attach)

    def guarded(self, function: Callable[P, T]) -> Callable[P, T | None]:
        """For the adapter's own bookkeeping: a failure is reported once, and gives None."""

        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                self.failed(error, function.__name__)
                return None

        return wrapper

    def failed(self, error: Exception, where: str) -> None:
        """What `guarded` does with a failure, for code that runs too often to be wrapped."""
        if self._config and self._config.strict:
            raise error
        self._say(f"failed with {type(error).__name__} in {where}; some spans may be missing")

    def _attach(self, module: Any) -> None:
        import importlib_metadata
        from packaging.specifiers import SpecifierSet

        try:
            version = importlib_metadata.version(self._distribution)
        except importlib_metadata.PackageNotFoundError:
            return  # the app's own module of the same name
        try:
            if not SpecifierSet(self._versions).contains(version, prereleases=True):
                raise LookupError(f"it needs {self._versions}")
            self._install()
            self._installed = True
        except Exception as error:
            self._say(f"does not fit {self._distribution} {version} ({error}), which runs untraced")

    def _say(self, problem: str) -> None:
        turntrace.Config.warn_once(("adapter", self.name), f"turntrace: the {self.name} adapter {problem}")
